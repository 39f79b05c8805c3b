// Translator, for a top-N of groups with an aggregate that the backend assembles or that needs a
// sort. Where the order does not depend on that aggregate, the leading groups are found without it,
// and only their rows are given to it.

#include <algorithm>

#include "postgres/planner/aggregates/keys.h"
#include "postgres/planner/aggregates/totals.h"
#include "postgres/planner/translate/translator.h"

namespace pg_gpu::postgres {
namespace {

// The rows are read twice, which must spare at least so many groups for each that is wanted.
constexpr double least_gain = 16;

bool needs_order(Node* node) {
  return IsA(node, Aggref) &&
         (as<Aggref>(node)->aggorder != NIL || shows_input_order(*as<Aggref>(node)));
}

List* sort_values(const Sort& sort) {
  const List* outputs = target_expressions(*outerPlan(&sort));
  List* values = NIL;
  for (int i = 0; i < sort.numCols; ++i) push(values, list_nth(outputs, sort.sortColIdx[i] - 1));
  return values;
}

bool is_grouping_func(Node* node) { return IsA(node, GroupingFunc); }

}  // namespace

Translator::TopGroups Translator::top_groups_of(const Limit& node, std::uint64_t wanted) const {
  Plan* sort = outerPlan(&node);
  if (correlation_ != nullptr || !IsA(sort, Sort) || !IsA(outerPlan(sort), Agg)) return {};
  const Agg& groups = *as<Agg>(outerPlan(sort));
  List* deciding = list_with({sort_values(*as<Sort>(sort)), groups.plan.qual});
  const bool pays = groups.numCols > 0 && groups.groupingSets == NIL && wanted <= INT32_MAX &&
                    groups.plan.plan_rows >= least_gain * static_cast<double>(wanted) &&
                    contains(groups.plan.targetlist, needs_order) &&
                    !contains(deciding, needs_order) && !has_subquery(deciding) &&
                    !contains(deciding, is_grouping_func);
  return pays ? TopGroups{&groups, as<Sort>(sort), static_cast<std::int32_t>(wanted)} : TopGroups{};
}

void Translator::keep_rows_of(const TopGroups& top, Rows& input) {
  const Agg& node = *top.groups;
  const auto key_of = [&](const Rows& rows, int output, int key) {
    return group_key(builder_, nth<Expr>(rows.outputs, output), node.grpOperators[key],
                     node.grpCollations[key]);
  };
  plan::Join rows_of_leaders{input.id, 0, {}, {}, plan::JoinKind::semi};
  List* outputs = NIL;
  for (int i = 0; i < node.numCols; ++i) {
    GroupKey key = key_of(input, node.grpColIdx[i] - 1, i);
    // A rank means nothing among other rows.
    if (key.is_rank) return;
    rows_of_leaders.keys.push_back({std::move(key.value), {}, true});
    const auto* output = nth<TargetEntry>(outerPlan(&node)->targetlist, node.grpColIdx[i] - 1);
    push(outputs, call_postgres([&] {
           return makeVarFromTargetEntry(OUTER_VAR, const_cast<TargetEntry*>(output));
         }));
  }
  outputs = concatenated(outputs, sort_values(*top.sort));
  Rows leaders = grouped(node, node, node.numCols, input, list_with({outputs, node.plan.qual}));
  for (int i = 0; i < top.sort->numCols; ++i) {
    leaders.order.push_back(sort_key(builder_, nth<Expr>(leaders.outputs, node.numCols + i),
                                     top.sort->sortOperators[i], top.sort->collations[i],
                                     top.sort->nullsFirst[i]));
  }
  put_in_order(leaders, top.wanted);
  const auto count = builder_.expressions().checked_parameter(bigint_constant(top.wanted),
                                                              ParameterUse::row_count);
  leaders.id = builder_.add(plan::Limit{leaders.id, {}, count.value().index}, top.wanted);

  rows_of_leaders.right = leaders.id;
  for (int i = 0; i < node.numCols; ++i)
    rows_of_leaders.keys[i].right = key_of(leaders, i, i).value;
  const double share = top.wanted / node.plan.plan_rows;
  input.id = builder_.add(std::move(rows_of_leaders), builder_.rows_of(input.id) * share);
  input.is_sorted = false;
}

}  // namespace pg_gpu::postgres
