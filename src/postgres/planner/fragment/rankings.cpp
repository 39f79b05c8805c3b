#include "postgres/planner/fragment/rankings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "plan/traversal.h"

namespace pg_gpu::postgres {
namespace {

using plan::Expression;
using plan::Function;
using plan::OperatorId;

// Sorting the sides pays only if the join has many more rows than they do.
constexpr double least_explosion = 3;

std::optional<plan::Sort> ranking_of(const plan::Sort& sort) {
  return sort.wanted_of_group != UINT64_MAX && sort.wanted_of_group != 0 ? std::optional(sort)
                                                                         : std::nullopt;
}

std::optional<plan::Sort> ranking_of(const plan::Aggregate& groups) {
  using enum plan::AggregateFunction;
  if (groups.calls.size() != 1) return std::nullopt;
  const plan::AggregateCall& call = groups.calls.front();
  if ((call.function != min && call.function != max) || call.filter) return std::nullopt;
  plan::Sort sort{groups.child, {}, 1, static_cast<std::uint32_t>(groups.keys.size())};
  for (const Expression& key : groups.keys) sort.keys.push_back({key});
  sort.keys.push_back({call.argument.value(), call.function == max, false, call.collation});
  return sort;
}

std::optional<plan::Sort> ranking_of(const auto& /*other*/) { return std::nullopt; }

// The conditions must only bound the first key that is not the probing side's, once from each end.
std::optional<plan::Nearest> nearest_in(const FragmentBuilder& builder, const plan::Join& join,
                                        const plan::Sort& ranking, bool sorts_left) {
  const OperatorId sorted = sorts_left ? join.left : join.right;
  const OperatorId probing = sorts_left ? join.right : join.left;
  const auto key = std::ranges::find_if(ranking.keys, [&](const plan::SortKey& each) {
    return !builder.is_over(probing, each.value);
  });
  if (key == ranking.keys.end() || key - ranking.keys.begin() < ranking.group_keys ||
      key->value.type.kind == plan::Kind::text || !builder.is_over(sorted, key->value)) {
    return std::nullopt;
  }
  std::array<int, 2> bounds{};
  for (const Expression& test : join.conditions) {
    if (!is_ordering(test.function)) return std::nullopt;
    const bool is_first = test.arguments[0] == key->value;
    if (test.arguments[is_first ? 0 : 1] != key->value ||
        !builder.is_over(probing, test.arguments[is_first ? 1 : 0])) {
      return std::nullopt;
    }
    const bool is_less = test.function == Function::less || test.function == Function::less_equal;
    ++bounds[is_less == is_first ? 0 : 1];
  }
  if (std::ranges::max(bounds) != 1) return std::nullopt;
  return plan::Nearest{sorts_left, key->descending, ranking.wanted_of_group};
}

// If one row comes before another of its side, so do its pairs with the same partner.
std::vector<plan::Sort> leaders_in(const FragmentBuilder& builder, const plan::Join& join,
                                   const plan::Sort& ranking) {
  std::vector<plan::Sort> sides{{0, {}, ranking.wanted_of_group}, {1, {}, ranking.wanted_of_group}};
  for (std::size_t i = 0; i < ranking.keys.size(); ++i) {
    const auto side = std::ranges::find_if(sides, [&](const plan::Sort& each) {
      return builder.is_over(each.child == 0 ? join.left : join.right, ranking.keys[i].value);
    });
    if (side == sides.end()) {
      if (i < ranking.group_keys) return {};
      break;
    }
    side->keys.push_back(ranking.keys[i]);
    if (i < ranking.group_keys) ++side->group_keys;
  }
  std::erase_if(sides, [](const plan::Sort& side) { return side.keys.size() == side.group_keys; });
  return sides;
}

// Returns about how many rows the join then has.
double push_ranking(const FragmentBuilder& builder, plan::Join& join, const plan::Sort& ranking) {
  const double left = builder.rows_of(join.left);
  const double right = builder.rows_of(join.right);
  const auto wanted = static_cast<double>(ranking.wanted_of_group);
  const bool is_inner = join.kind == plan::JoinKind::inner;
  // What counts is the pairs with equal keys. Of those, PostgreSQL expects a third to pass one
  // inequality, and as few as one in 200 to pass two.
  const double passing = join.conditions.empty()       ? 1
                         : join.conditions.size() == 1 ? 1.0 / 3
                                                       : 0.005;
  const double explosion = builder.pairs_of(ranking.child) / passing / (left + right);
  // With no keys, a side is sorted in any case.
  if ((is_inner || join.kind == plan::JoinKind::left) &&
      (join.keys.empty() || explosion > least_explosion)) {
    join.nearest = nearest_in(builder, join, ranking, false);
    if (!join.nearest && is_inner) join.nearest = nearest_in(builder, join, ranking, true);
    if (join.nearest) return wanted * (join.nearest->sorts_left ? right : left);
  }
  if (is_inner && join.conditions.empty() && explosion > std::max(least_explosion, wanted)) {
    join.leaders = leaders_in(builder, join, ranking);
  }
  return join.leaders.empty() ? INFINITY : wanted * std::max(left, right);
}

}  // namespace

void push_rankings_into_joins(FragmentBuilder& builder) {
  // The backend may order a side's values, which the join itself may be there to hide.
  if (builder.fragment().hides_rows) return;
  std::vector<plan::Operator>& operators = builder.fragment().operators;
  const std::vector<int> parents = plan::count_parents(builder.fragment());
  for (plan::Operator& each : operators) {
    const auto ranking = std::visit([](const auto& step) { return ranking_of(step); }, each.step);
    if (!ranking || parents[ranking->child] != 1) continue;
    plan::Operator& child = operators[ranking->child];
    auto* join = std::get_if<plan::Join>(&child.step);
    if (join == nullptr) continue;
    child.estimated_rows = std::min(child.estimated_rows, push_ranking(builder, *join, *ranking));
    each.estimated_rows = std::min(each.estimated_rows, child.estimated_rows);
  }
}

}  // namespace pg_gpu::postgres
