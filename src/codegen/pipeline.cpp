#include "codegen/pipeline.h"

#include <fmt/format.h>

#include <algorithm>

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
  const bool sievable = is_sievable(expression) && type.kind != plan::Kind::text;
  auto read = [computed = std::move(expression)](Scope& scope) { return lower(scope, computed); };
  return add_slot(type, {std::move(read), sievable});
}

Expression Pipeline::add_joined_column(const ColumnLayout& stored, ColumnAddresses arrays) {
  const bool may_miss = plan::keeps_unmatched(std::get<Probe>(steps_.back()).kind);
  ColumnLayout layout = stored;
  if (may_miss) {
    layout.values.range.has_nulls = true;
    layout.values.width = std::max<std::uint8_t>(stored.values.width, 1);
  }
  const auto read = [=, match = match_variable(steps_.size() - 1)](Scope& scope) {
    Arguments& arguments = scope.block.arguments();
    return read_column(scope.block, layout, [&](const PartLayout& part, bool display_scales) {
      const std::uint8_t width = (display_scales ? stored.display_scales : stored.values).width;
      const std::string array =
          arguments.word(display_scales ? arrays.display_scales : arrays.values);
      std::string code =
          width == 0 ? "1" : fmt::format("element<{}>({}, {} - 1)", code_type(width), array, match);
      // With no match the value is NULL, but its display scale must still be a valid one.
      if (may_miss) code = fmt::format("({} == 0 ? {} : {})", match, display_scales ? 1 : 0, code);
      const Word word = word_for({part.range.min, part.range.max});
      return CodeSource{code, arguments.integer(part.range.min - 1, word).text};
    });
  };
  return add_slot(layout.type, {read, false});
}

void Pipeline::add_match_condition(Expression condition) {
  std::get<Probe>(steps_.back()).conditions.push_back(std::move(condition));
}

bool Pipeline::is_sievable(const Expression& expression) const {
  if (expression.function == Function::column) return slots_.at(expression.index).sievable;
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
             [&](const Expression& each) { return is_sievable(each); });
}

std::string match_variable(std::size_t step) { return fmt::format("match{}", step); }

}  // namespace pg_gpu::codegen
