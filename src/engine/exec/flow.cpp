#include "engine/exec/flow.h"

#include <algorithm>

#include "codegen/ir/integers.h"

namespace pg_gpu::engine {

using plan::Expression;

void add_needs(Needed& needed, const Expression& expression) {
  if (expression.function == plan::Function::column) needed.at(expression.index) = true;
  for (const Expression& argument : expression.arguments) add_needs(needed, argument);
}

Flow Flow::over(std::shared_ptr<const Relation> relation) {
  Flow flow;
  for (const codegen::ColumnLayout& layout : relation->layouts) {
    flow.columns.emplace_back(flow.pipeline.add_source_column(flow.columns.size(), layout));
  }
  flow.estimated_rows = flow.row_bound = static_cast<double>(relation->visible_rows());
  flow.source = std::move(relation);
  return flow;
}

Flow Flow::over(Table table) {
  auto relation = std::make_shared<Relation>();
  Needed present;
  for (const ColumnPointer& column : table.columns) {
    relation->layouts.push_back(column ? column->layout : codegen::ColumnLayout{});
    present.push_back(column != nullptr);
  }
  if (table.rows != 0) relation->chunks.push_back({table.rows, table.columns, {}, 0, {}});
  Flow flow = over(std::move(relation));
  flow.keep_only(present);
  flow.table = std::move(table);
  return flow;
}

Flow Flow::over(Table table, const Flow& written) {
  Flow flow = over(std::move(table));
  flow.correction = written.correction;
  flow.ordered = written.ordered;
  return flow;
}

Flow Flow::part(std::shared_ptr<const Relation> some) const {
  const auto rows = static_cast<double>(some->visible_rows());
  Flow flow = *this;
  flow.source = std::move(some);
  flow.table.reset();
  flow.origin.reset();
  flow.row_bound = std::min(row_bound, rows * fan_out);
  flow.estimated_rows *= rows / std::max(static_cast<double>(source->visible_rows()), 1.0);
  return flow;
}

Expression Flow::bind(const Expression& expression) const {
  if (expression.function == plan::Function::column) return columns.at(expression.index).value();
  Expression bound{
      expression.function, expression.type, expression.index, expression.collation, {}};
  bound.arguments.reserve(expression.arguments.size());
  for (const Expression& argument : expression.arguments) bound.arguments.push_back(bind(argument));
  return bound;
}

void Flow::add_condition(const Expression& condition) {
  pipeline.add_step(codegen::Condition{bind(condition)});
}

Expression Flow::add_column(const Expression& expression) {
  columns.emplace_back(pipeline.add_computed(bind(expression)));
  return plan::column(columns.size() - 1, expression.type);
}

Expression Flow::add_column(plan::Type type, codegen::Slot slot) {
  columns.emplace_back(pipeline.add_slot(type, std::move(slot)));
  return plan::column(columns.size() - 1, type);
}

Expression Flow::add_row_numbers() {
  constexpr plan::Type type{plan::Kind::int64};
  const auto read = [type, rows = table.value().rows](codegen::Scope& scope) {
    return codegen::make_value(type, scope.block.define({0, rows}, scope.block.chunk_row()),
                               codegen::never);
  };
  return add_column(type, {read, false});
}

Expression Flow::add_constant(Int128 value) {
  constexpr plan::Type type{plan::Kind::int64};
  const auto read = [type, value](codegen::Scope& scope) {
    return codegen::make_value(type, codegen::constant(scope.block, value), codegen::never);
  };
  return add_column(type, {read, false});
}

void Flow::project(const std::vector<Expression>& expressions, const Needed& needed) {
  std::vector<std::optional<Expression>> projected(expressions.size());
  for (std::size_t i = 0; i < projected.size(); ++i) {
    if (needed[i]) projected[i] = pipeline.add_computed(bind(expressions[i]));
  }
  columns = std::move(projected);
}

codegen::PlacedColumn Flow::hold(const StoredColumn& column) {
  held.insert(held.end(), {column.values, column.representations});
  return column.placed();
}

bool Flow::drops_no_rows() const {
  return pipeline.keeps_every_row() && source->visible_rows() == source->all_rows();
}

Needed Flow::present() const {
  Needed present;
  for (const auto& column : columns) present.push_back(column.has_value());
  return present;
}

void Flow::keep_only(const Needed& needed) {
  columns.resize(needed.size());
  for (std::size_t i = 0; i < needed.size(); ++i) {
    if (!needed[i]) columns[i].reset();
  }
}

}  // namespace pg_gpu::engine
