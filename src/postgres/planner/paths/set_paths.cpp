// Paths for functions that return a set.

#include <string_view>

#include "postgres/common/nodes.h"
#include "postgres/planner/paths/eligibility.h"
#include "postgres/planner/paths/paths.h"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

bool is_grouped(const PlannerInfo& root) {
  return root.parse->hasAggs || root.parse->groupClause != NIL || root.hasHavingQual;
}

bool has_set_as_key(const PlannerInfo& root) {
  for (const TargetEntry* entry : ListOf<TargetEntry>(root.processed_tlist)) {
    if (entry->ressortgroupref != 0 && expression_returns_set(as<Node>(entry->expr))) return true;
  }
  return false;
}

// Other sets end with their arguments. A series may be meant to be cut short, as is one that runs
// to '9999-12-31' or to 'infinity'.
bool may_expand_all(const PlannerInfo& root) {
  const auto is_series = [](Node* node) {
    return IsA(node, FuncExpr) && returns_set(node) &&
           std::string_view(get_func_name(as<FuncExpr>(node)->funcid)) == "generate_series";
  };
  return (root.parse->limitCount == nullptr && root.tuple_fraction < 1) ||
         !any_node(root.processed_tlist, is_series);
}

// A device must compute these even for a row whose sets are empty, for the errors they may raise.
List* fallible_beside_sets(const PathTarget& target) {
  List* values = NIL;
  for (Node* each : ListOf<Node>(target.exprs)) {
    if (!returns_set(each) && contain_leaked_vars(each)) values = lappend(values, each);
  }
  return values;
}

}  // namespace

DevicePath function_path(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel,
                         const RangeTblEntry& entry, Eligibility& eligibility) {
  if (!planning.is_pure) eligibility.refuse(statement_is_impure);
  if (!planning.is_pure || !planning.allows(Stage::correlation)) return {};
  double calls = 1;
  for (int index = -1; (index = bms_next_member(rel->lateral_relids, index)) >= 0;) {
    if (const RelOptInfo* other = root->simple_rel_array[index])
      calls = std::max(calls, other->rows);
  }
  Cost total = 0;
  const bool is_table = entry.rtekind == RTE_TABLEFUNC;
  const List* functions = is_table ? lappend(NIL, entry.tablefunc) : entry.functions;
  if (Expr* value = single_value_of(functions)) {
    // It is then called only for the errors that it may raise, which a device would skip.
    if (rel->reltarget->exprs == NIL && rel->baserestrictinfo == NIL) {
      eligibility.refuse(
          "nothing uses its function's value, so only a native plan calls it; remove it from FROM");
      return {};
    }
    if (!eligibility.can_compute(lappend(NIL, value))) return {};
    total = eligibility.further_cost(calls);
  } else {
    for (Node* call : ListOf<Node>(functions)) {
      if (!eligibility.can_expand(call)) return {};
      total += eligibility.expansion_cost(call, calls);
    }
  }
  Path* scan = is_table ? create_tablefuncscan_path(root, rel, rel->lateral_relids)
                        : create_functionscan_path(root, rel, NIL, rel->lateral_relids);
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

// As make_sort_input_target and make_group_input_target have it.
bool expands_sets_first(const PlannerInfo& root) {
  const Query& query = *root.parse;
  if (!query.hasTargetSRFs || (query.hasWindowFuncs && !is_grouped(root)) ||
      query.groupingSets != NIL || query.commandType != CMD_SELECT) {
    return false;
  }
  for (const TargetEntry* entry : ListOf<TargetEntry>(root.processed_tlist)) {
    if (is_grouped(root) && expression_returns_set(as<Node>(entry->expr)) &&
        get_sortgroupref_clause_noerr(entry->ressortgroupref, query.groupClause) == nullptr) {
      return false;
    }
  }
  return has_set_as_key(root) || (query.sortClause == NIL && may_expand_all(root));
}

bool expands_sets_last(const PlannerInfo& root) {
  const Query& query = *root.parse;
  return query.hasTargetSRFs &&
         (is_grouped(root) || query.hasWindowFuncs || query.sortClause != NIL) &&
         query.groupingSets == NIL && query.distinctClause == NIL && may_expand_all(root) &&
         !has_set_as_key(root);
}

bool expands_sets_midway(const PlannerInfo& root) {
  const Query& query = *root.parse;
  if (!query.hasTargetSRFs || !(is_grouped(root) || query.hasWindowFuncs) ||
      query.groupingSets != NIL || query.commandType != CMD_SELECT || !has_set_as_key(root)) {
    return false;
  }
  List* earlier_keys = list_copy(query.groupClause);
  for (const WindowClause* window : ListOf<WindowClause>(query.windowClause)) {
    earlier_keys =
        list_concat(list_concat(earlier_keys, window->partitionClause), window->orderClause);
  }
  return !expression_returns_set(
      as<Node>(get_sortgrouplist_exprs(earlier_keys, root.processed_tlist)));
}

Path* with_sets_expanded(const DevicePlanning& planning, PlannerInfo* root, Path* rows,
                         PathTarget* target) {
  Eligibility eligibility(planning, root, "select list");
  List* calls = NIL;
  any_node(target->exprs, [&](Node* node) {
    if (returns_set(node)) calls = list_append_unique(calls, node);
    return false;
  });
  const bool is_late = !expands_sets_first(*root);
  Cost total = rows->total_cost;
  if (!planning.is_pure) {
    eligibility.refuse(statement_is_impure);
    return nullptr;
  }
  if (is_late && !eligibility.can_defer(target->exprs)) return nullptr;
  for (Node* call : ListOf<Node>(calls)) {
    if (!eligibility.can_expand(call)) return nullptr;
    total += eligibility.expansion_cost(call, rows->rows);
  }
  const double input_rows = rows->rows;
  List* levels = NIL;
  List* expands = NIL;
  split_pathtarget_at_srfs(root, target, is_late ? rows->pathtarget : nullptr, &levels, &expands);
  for (int i = 0; i < list_length(levels); ++i) {
    auto* level = nth<PathTarget>(levels, i);
    if (list_nth_int(expands, i) == 0) {
      rows = projected(root, rows, level);
      continue;
    }
    if (!eligibility.can_compute(fallible_beside_sets(*level))) return nullptr;
    rows = &create_set_projection_path(root, rows->parent, rows, level)->path;
  }
  set_device_cost(rows, total + eligibility.further_cost(input_rows));
  return rows;
}

}  // namespace pg_gpu::postgres
