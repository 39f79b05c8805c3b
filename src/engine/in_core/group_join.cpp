#include "engine/in_core/group_join.h"

#include <algorithm>

#include "engine/operators/operators.h"
#include "plan/traversal.h"

namespace pg_gpu::engine {
namespace {

using plan::AggregateCall;
using plan::AggregateFunction;
using plan::Expression;

constexpr double least_rows = 1 << 14;
constexpr double least_rows_of_a_key = 3;

bool is_over_left(const Expression& expression, std::size_t left_columns) {
  bool all = true;
  plan::for_each_column(
      expression, [&](const Expression& column) { all = all && column.index < left_columns; });
  return all;
}

// It gives the same however often a left row comes.
bool can_stay(const AggregateCall& call, std::size_t left_columns) {
  using enum AggregateFunction;
  return (call.function == min || call.function == max || call.function == any_value) &&
         !call.filter && is_over_left(call.argument.value(), left_columns);
}

// A column cannot fail in the rows that meet nothing, and is NULL beside a left row that does not.
bool can_go_first(const AggregateCall& call, std::size_t left_columns) {
  return can_merge(call) && !call.filter && call.function != AggregateFunction::any_value &&
         (!call.argument || (call.argument->function == plan::Function::column &&
                             call.argument->index >= left_columns));
}

}  // namespace

bool is_group_join(const plan::Fragment& fragment, const std::vector<Need>& needs,
                   const plan::Aggregate& step) {
  const plan::Operator& child = fragment.operators[step.child];
  const auto* join = std::get_if<plan::Join>(&child.step);
  if (join == nullptr || join->kind != plan::JoinKind::left || needs[step.child].readers != 1 ||
      step.keys.empty() || join->keys.empty() || !join->conditions.empty() || join->nearest) {
    return false;
  }
  const double left_rows = fragment.operators[join->left].estimated_rows;
  const double right_rows = fragment.operators[join->right].estimated_rows;
  const std::size_t left_columns = needs[join->left].columns.size();
  const auto fits_key = [&](const Expression& key) { return is_over_left(key, left_columns); };
  const auto fits_call = [&](const AggregateCall& call) {
    return can_stay(call, left_columns) || can_go_first(call, left_columns);
  };
  // Grouping rows that meet nothing would be in vain.
  return right_rows >= std::max(least_rows, least_rows_of_a_key * left_rows) &&
         2 * child.estimated_rows >= right_rows && std::ranges::all_of(step.keys, fits_key) &&
         std::ranges::all_of(step.calls, fits_call);
}

Flow group_join(Context& context, plan::Aggregate step, plan::Join pairs, Flow left, Flow right,
                double estimated_groups) {
  const std::size_t left_columns = left.columns.size();
  const double left_rows = left.estimated_rows;
  plan::Aggregate first;
  for (plan::JoinKey& key : pairs.keys) {
    first.keys.push_back(key.right);
    key.right = plan::column(first.keys.size() - 1, key.right.type);
  }
  for (AggregateCall call : step.calls) {
    if (can_stay(call, left_columns)) continue;
    if (call.argument) call.argument->index -= left_columns;
    first.calls.push_back(std::move(call));
  }
  Flow totals = aggregate(context, first, std::move(right), left_rows);
  totals.estimated_rows = std::min(totals.estimated_rows, left_rows);

  Needed needed = left.present();
  needed.resize(left_columns + first.keys.size(), false);
  std::size_t next = needed.size();
  needed.resize(next + first.calls.size(), true);
  Flow joined = join(context, pairs, std::move(left), std::move(totals), needed);
  joined.estimated_rows = std::min(left_rows, joined.row_bound);
  for (AggregateCall& call : step.calls) {
    if (can_stay(call, left_columns)) continue;
    Expression part = plan::column(next++, call.type);
    if (call.function == AggregateFunction::count) {
      const Expression if_unmatched = joined.add_constant(call.argument ? 0 : 1);
      part = plan::call(plan::Function::coalesce, call.type, {part, if_unmatched});
    }
    call = merging(call, std::move(part));
  }
  return aggregate(context, step, std::move(joined), estimated_groups);
}

}  // namespace pg_gpu::engine
