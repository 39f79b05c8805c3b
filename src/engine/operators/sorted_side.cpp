#include "engine/operators/sorted_side.h"

#include <algorithm>

#include "codegen/expressions/comparisons.h"
#include "codegen/expressions/lower.h"
#include "codegen/ir/integers.h"
#include "codegen/pipeline/kernel_writer.h"
#include "codegen/pipeline/search.h"
#include "codegen/pipeline/totals.h"
#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"

namespace pg_gpu::engine {
namespace {

using codegen::Term;
using plan::Expression;
using plan::Function;

constexpr plan::Type place_type{plan::Kind::int64};

bool limits_from_above(const Inequality& inequality) {
  return inequality.relation == Function::less || inequality.relation == Function::less_equal;
}

// Where the ascending `column` starts or ceases to meet the inequality.
Expression edge(Flow& probe, const StoredColumn& column, std::uint32_t rows,
                const Inequality& inequality) {
  const auto search = [placed = probe.hold(column), rows, limit = probe.bind(inequality.probing),
                       relation = inequality.relation,
                       is_end = limits_from_above(inequality)](codegen::Scope& scope) {
    codegen::Block& block = scope.block;
    const codegen::Value value = lower(scope, limit);
    const Term all = codegen::constant(block, rows);
    const Term none = codegen::literal(0);
    const Term found = first_place_not(scope, placed, none, all, [&](const codegen::Value& built) {
      const codegen::Flag holds = compare_values(block, built, relation, value);
      return is_end ? holds : codegen::negation(holds);
    });
    return make_value(place_type, select(block, value.null, is_end ? none : all, found),
                      codegen::never);
  };
  return probe.pipeline.add_slot(place_type, {search, false});
}

Expression fixed_place(Flow& probe, std::uint32_t place) {
  const auto read = [place](codegen::Scope& scope) {
    return make_value(place_type, codegen::constant(scope.block, place), codegen::never);
  };
  return probe.pipeline.add_slot(place_type, {read, false});
}

// Adds a column with the greatest value so far, which ascends whatever the rows are sorted by.
Flow with_running_maximum(Context& context, Flow sorted, const Expression& value) {
  plan::Window running{0, {}, {}, {{}, {plan::FrameEdge::rows, {}}, {}}, {}};
  running.calls.push_back({plan::WindowFunction::aggregate,
                           value.type,
                           {},
                           {plan::AggregateFunction::max, value.type, value, {}}});
  return window(context, running, std::move(sorted));
}

}  // namespace

// Intervals are sorted by their starts. None before the first that reaches a point can hold it.
SortedSide sort_side(Context& context, Flow build, Flow& probe,
                     const std::vector<Inequality>& inequalities) {
  const auto none = inequalities.end();
  const auto upper = std::find_if(inequalities.begin(), none, limits_from_above);
  auto lower = std::find_if_not(inequalities.begin(), none, limits_from_above);
  const std::size_t width = build.columns.size();
  const auto add_known = [&](const Expression& value) {
    Expression column = build.add_column(value);
    build.add_condition(plan::negation(plan::is_null(column)));
    return column;
  };
  const Expression& sorted_by = (upper != none ? upper : lower)->built;
  const Expression key = add_known(sorted_by);
  std::optional<Expression> reach;
  if (lower != none && lower->built != sorted_by) {
    reach = add_known(lower->built);
    if (!fits_a_total(codegen::describe(build.pipeline, context, build.bind(*reach)))) lower = none;
  }
  const Needed present = build.present();
  build = sort(context, {0, {{key}}}, std::move(build), present, UINT64_MAX);
  if (reach && lower != none) build = with_running_maximum(context, std::move(build), *reach);

  Table table = materialize(context, build);
  std::vector<Expression> stretch{
      lower != none ? edge(probe, *table.columns.back(), table.rows, *lower)
                    : fixed_place(probe, 0),
      upper != none ? edge(probe, *table.columns[width], table.rows, *upper)
                    : fixed_place(probe, table.rows)};
  table.columns.resize(width);
  codegen::JoinTable rows;
  rows.rows = table.rows;
  return {{std::move(table), std::move(rows), {}}, std::move(stretch)};
}

}  // namespace pg_gpu::engine
