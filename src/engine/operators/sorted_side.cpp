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

using codegen::literal;
using codegen::Term;
using plan::Expression;
using plan::Function;

constexpr plan::Type place_type{plan::Kind::int64};

bool limits_from_above(const Inequality& inequality) {
  return inequality.relation == Function::less || inequality.relation == Function::less_equal;
}

// Some places of the sorted rows, over the probing flow's slots.
struct Stretch {
  Expression start;
  Expression end;
};

template <typename Compute>
Expression add_place(Flow& probe, const Compute& compute) {
  const auto read = [compute](codegen::Scope& scope) {
    return make_value(place_type, compute(scope), codegen::never);
  };
  return probe.pipeline.add_slot(place_type, {read, false});
}

Stretch all_rows(Flow& probe, std::uint32_t rows) {
  const auto fixed = [&](std::uint32_t place) {
    return add_place(probe,
                     [place](codegen::Scope& scope) { return constant(scope.block, place); });
  };
  return {fixed(0), fixed(rows)};
}

// The rows that have a probing row's keys, by which the table is sorted first.
Stretch rows_of_key(Context& context, const Table& table, Flow& probe,
                    const std::vector<plan::JoinKey>& keys) {
  Flow rows = Flow::over(table);
  const Expression place = rows.add_row_numbers();
  plan::Aggregate runs{0,
                       {},
                       {{plan::AggregateFunction::min, place_type, place, {}},
                        {plan::AggregateFunction::max, place_type, place, {}}}};
  plan::Join lookup{0, 0, {}, {}, plan::JoinKind::any};
  for (const auto& [probing, built, nulls_match] : keys) {
    lookup.keys.push_back({probing, plan::column(runs.keys.size(), built.type), nulls_match});
    runs.keys.push_back(built);
  }
  const std::size_t width = probe.columns.size();
  Needed needed(width + keys.size());
  needed.insert(needed.end(), 2, true);
  probe = join(context, lookup, std::move(probe),
               aggregate(context, runs, std::move(rows), table.rows), needed);
  const auto or_nothing = [&](const std::optional<Expression>& column, int added) {
    return add_place(probe, [found = column.value(), added](codegen::Scope& scope) {
      const codegen::Value value = lower(scope, found);
      return select(scope.block, value.null, literal(0),
                    add(scope.block, value.term, literal(added)));
    });
  };
  Stretch run{or_nothing(probe.columns.end()[-2], 0), or_nothing(probe.columns.back(), 1)};
  probe.columns.resize(width);
  return run;
}

// Where the `column`, which ascends within `among`, starts or ceases to meet the inequality.
Expression edge(Flow& probe, const StoredColumn& column, const Stretch& among,
                const Inequality& inequality) {
  return add_place(probe, [placed = probe.hold(column), among,
                           limit = probe.bind(inequality.probing), relation = inequality.relation,
                           is_end = limits_from_above(inequality)](codegen::Scope& scope) {
    codegen::Block& block = scope.block;
    const codegen::Value value = lower(scope, limit);
    const Term start = lower(scope, among.start).term;
    const Term end = lower(scope, among.end).term;
    const Term found = first_place_not(scope, placed, start, end, [&](const codegen::Value& built) {
      const codegen::Flag holds = compare_values(block, built, relation, value);
      return is_end ? holds : codegen::negation(holds);
    });
    return select(block, value.null, is_end ? start : end, found);
  });
}

// Cuts the stretch down to its nearest rows, and those that tie with the furthest of them.
void keep_nearest(Flow& probe, const StoredColumn& column, Stretch& stretch,
                  plan::Nearest nearest) {
  const bool keeps_end = nearest.greatest;
  const auto cut = [placed = probe.hold(column), whole = stretch, keeps_end,
                    rows = std::min(nearest.rows, most_chunk_rows)](codegen::Scope& scope) {
    codegen::Block& block = scope.block;
    const Term start = lower(scope, whole.start).term;
    const Term end = lower(scope, whole.end).term;
    const Term wanted = constant(block, rows);
    const codegen::Flag is_short =
        compare(block, subtract(block, end, start), Function::less_equal, wanted);
    const Term kept_as_it_is = keeps_end ? start : end;
    const Term furthest =
        assume(block,
               select(block, is_short, kept_as_it_is,
                      keeps_end ? subtract(block, end, wanted)
                                : subtract(block, add(block, start, wanted), literal(1))),
               hull(start.bounds, end.bounds));
    const codegen::Value tie = read_at(block, placed, furthest, is_short);
    const Function before = keeps_end ? Function::less : Function::less_equal;
    return first_place_not(
        scope, placed, keeps_end ? start : furthest, keeps_end ? furthest : end,
        [&](const codegen::Value& built) { return compare_values(block, built, before, tie); });
  };
  (keeps_end ? stretch.start : stretch.end) = add_place(probe, cut);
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
                     const std::vector<Inequality>& inequalities,
                     const std::vector<plan::JoinKey>& keys,
                     const std::optional<plan::Nearest>& nearest) {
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
  plan::Sort order;
  for (const plan::JoinKey& each : keys) order.keys.push_back({each.right});
  order.keys.push_back({key});
  build = sort(context, order, std::move(build), present, UINT64_MAX);
  if (reach && lower != none) build = with_running_maximum(context, std::move(build), *reach);

  Table table = materialize(context, build);
  const Stretch among =
      keys.empty() ? all_rows(probe, table.rows) : rows_of_key(context, table, probe, keys);
  Stretch stretch{lower != none ? edge(probe, *table.columns.back(), among, *lower) : among.start,
                  upper != none ? edge(probe, *table.columns[width], among, *upper) : among.end};
  if (nearest) keep_nearest(probe, *table.columns[width], stretch, *nearest);
  table.columns.resize(width);
  codegen::JoinTable rows;
  rows.rows = table.rows;
  return {{std::move(table), std::move(rows), {}}, {stretch.start, stretch.end}};
}

}  // namespace pg_gpu::engine
