// Paths for functions that return a set.

#include "postgres/common/nodes.h"
#include "postgres/planner/paths/eligibility.h"
#include "postgres/planner/paths/paths.h"

extern "C" {
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
}

namespace pg_gpu::postgres {

DevicePath function_path(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel,
                         const RangeTblEntry& entry, Eligibility& eligibility) {
  if (!planning.is_pure || !planning.allows(Stage::correlation)) return {};
  double calls = 1;
  for (int index = -1; (index = bms_next_member(rel->lateral_relids, index)) >= 0;) {
    if (const RelOptInfo* other = root->simple_rel_array[index])
      calls = std::max(calls, other->rows);
  }
  Cost total = 0;
  for (Node* call : ListOf<Node>(entry.functions)) {
    if (!eligibility.can_expand(call)) return {};
    total += eligibility.expansion_cost(call, calls);
  }
  Path* scan = create_functionscan_path(root, rel, NIL, rel->lateral_relids);
  set_device_cost(scan, total);
  return {.path = scan};
}

void add_path_without_from(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel) {
  if (!planning.is_correlated) return;
  const bool is_branch = root->parent_root->parse->setOperations != nullptr;
  if (!(root->parse->hasTargetSRFs || is_branch) || !IS_SIMPLE_REL(rel) ||
      rel->rtekind != RTE_RESULT || root->parse->jointree->quals != nullptr ||
      !planning.allows(Stage::correlation)) {
    return;
  }
  Path* row = &create_group_result_path(root, rel, create_empty_pathtarget(), NIL)->path;
  set_device_cost(row, 0);
  keep_device_path(rel, {row});
}

// As make_sort_input_target and make_group_input_target have it. A query that only returns the
// members, or only the first few, has nothing to gain.
bool expands_sets_first(const PlannerInfo& root) {
  const Query& query = *root.parse;
  if (!query.hasTargetSRFs || query.hasWindowFuncs || query.groupingSets != NIL ||
      query.commandType != CMD_SELECT) {
    return false;
  }
  const bool is_grouped = query.hasAggs || query.groupClause != NIL || root.hasHavingQual;
  bool is_key = false;
  for (const TargetEntry* entry : ListOf<TargetEntry>(root.processed_tlist)) {
    if (!expression_returns_set(as<Node>(entry->expr))) continue;
    is_key = is_key || entry->ressortgroupref != 0;
    if (is_grouped &&
        get_sortgroupref_clause_noerr(entry->ressortgroupref, query.groupClause) == nullptr) {
      return false;
    }
  }
  return is_key || (root.parent_root != nullptr && query.sortClause == NIL &&
                    query.limitCount == nullptr && root.tuple_fraction < 1);
}

bool expands_sets_last(const PlannerInfo& root) {
  const Query& query = *root.parse;
  if (!query.hasTargetSRFs || !(query.hasAggs || query.groupClause != NIL) ||
      query.groupingSets != NIL || query.hasWindowFuncs || query.distinctClause != NIL ||
      query.sortClause != NIL || query.limitCount != nullptr || query.limitOffset != nullptr ||
      root.parent_root == nullptr || root.tuple_fraction >= 1) {
    return false;
  }
  return !expression_returns_set(
      as<Node>(get_sortgrouplist_exprs(query.groupClause, root.processed_tlist)));
}

Path* with_sets_expanded(const DevicePlanning& planning, PlannerInfo* root, Path* rows,
                         PathTarget* target) {
  Eligibility eligibility(planning, root, "select list");
  List* calls = NIL;
  any_node(target->exprs, [&](Node* node) {
    if (returns_set(node)) calls = list_append_unique(calls, node);
    return false;
  });
  const bool is_last = expands_sets_last(*root);
  Cost total = rows->total_cost;
  for (Node* call : ListOf<Node>(calls)) {
    if (!(is_last || expands_sets_first(*root)) || !planning.is_pure ||
        exprType(call) == RECORDOID) {
      eligibility.refuse(unfit_set);
      return nullptr;
    }
    if (!eligibility.can_expand(call)) return nullptr;
    total += eligibility.expansion_cost(call, rows->rows);
  }
  total += eligibility.further_cost(rows->rows);
  List* levels = NIL;
  List* expands = NIL;
  split_pathtarget_at_srfs(root, target, is_last ? rows->pathtarget : nullptr, &levels, &expands);
  for (int i = 0; i < list_length(levels); ++i) {
    auto* level = nth<PathTarget>(levels, i);
    rows = list_nth_int(expands, i) != 0
               ? &create_set_projection_path(root, rows->parent, rows, level)->path
               : projected(root, rows, level);
  }
  set_device_cost(rows, total);
  return rows;
}

}  // namespace pg_gpu::postgres
