#include "codegen/pipeline/pipeline.h"

#include <algorithm>

#include "codegen/expressions/lower.h"

namespace pg_gpu::codegen {

using plan::Expression;
using plan::Function;

Expression Pipeline::add_slot(plan::Type type, Slot slot) {
  slots_.push_back(std::move(slot));
  return plan::column(slots_.size() - 1, type);
}

Expression Pipeline::add_source_column(std::uint32_t column, const ColumnLayout& layout) {
  const auto read = [column, layout](Scope& scope) { return scope.source_column(column, layout); };
  return add_slot(layout.type, {read, !layout.is_plain_text()});
}

Expression Pipeline::add_computed(Expression expression) {
  if (expression.function == Function::column) return expression;
  const plan::Type type = expression.type;
  const bool prefilterable = is_prefilterable(expression) && type.kind != plan::Kind::text;
  auto read = [computed = std::move(expression)](Scope& scope) { return lower(scope, computed); };
  return add_slot(type, {std::move(read), prefilterable});
}

Expression Pipeline::add_joined_column(const PlacedColumn& column) {
  const bool may_miss = plan::keeps_unmatched(std::get<Probe>(steps_.back()).kind);
  const auto read = [=, step = steps_.size() - 1](Scope& scope) {
    Block& block = scope.block;
    const Term match = scope.match(step);
    const Flag missing = may_miss ? negation(block.is_nonzero(match)) : never;
    return read_at(block, column, block.compute(Op::subtract, {match, literal(1)}), missing);
  };
  return add_slot(column.layout.type, {read, false});
}

void Pipeline::add_match_condition(Expression condition) {
  std::get<Probe>(steps_.back()).conditions.push_back(std::move(condition));
}

bool Pipeline::is_prefilterable(const Expression& expression) const {
  if (expression.function == Function::column) return slots_.at(expression.index).prefilterable;
  const auto& arguments = expression.arguments;
  // Two texts that both vary meet by their bytes.
  const auto varying_texts =
      std::count_if(arguments.begin(), arguments.end(), [](const Expression& each) {
        return each.type.kind == plan::Kind::text && each.function != Function::parameter;
      });
  const bool makes_text = expression.type.kind == plan::Kind::text && !arguments.empty() &&
                          expression.function != Function::cast;
  return varying_texts < 2 && !makes_text &&
         std::all_of(
             arguments.begin(), arguments.end(),
             [&](const Expression& each) { return is_prefilterable(each); });
}

bool Pipeline::keeps_every_row() const {
  return std::all_of(steps_.begin(), steps_.end(), [](const Step& step) {
    const auto* probe = std::get_if<Probe>(&step);
    return probe != nullptr && probe->kind == plan::JoinKind::any;
  });
}

}  // namespace pg_gpu::codegen
