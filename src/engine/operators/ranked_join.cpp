// Follows a join's hints that only its first rows are wanted.

#include "engine/operators/join_sides.h"
#include "engine/operators/operators.h"

namespace pg_gpu::engine {
namespace {

// The `leaders` over the columns of their side, with the join's keys as further groups.
plan::Sort within_keys(const plan::Sort& leaders, const plan::Join& join, std::size_t first_column,
                       const Flow& side) {
  plan::Sort sort{0, {}, leaders.wanted_of_group, leaders.group_keys};
  for (const plan::JoinKey& key : join.keys) {
    sort.keys.push_back({leaders.child == 0 ? key.left : key.right});
    ++sort.group_keys;
  }
  for (plan::SortKey key : leaders.keys) {
    key.value = over_side(key.value, first_column, side.columns.size()).value();
    sort.keys.push_back(std::move(key));
  }
  return sort;
}

}  // namespace

Flow ranked_join(Context& context, const plan::Join& step, Flow left, Flow right,
                 const Needed& needed) {
  const bool makes_pairs = step.kind == plan::JoinKind::inner || step.kind == plan::JoinKind::left;
  if (step.nearest && makes_pairs)
    return join_nearest(context, step, std::move(left), std::move(right), needed);
  for (const plan::Sort& leaders : step.leaders) {
    const bool is_left = leaders.child == 0;
    Flow& side = is_left ? left : right;
    const plan::Sort of_side = within_keys(leaders, step, is_left ? 0 : left.columns.size(), side);
    side = keep_leaders(context, of_side, std::move(side));
  }
  return join(context, step, std::move(left), std::move(right), needed);
}

}  // namespace pg_gpu::engine
