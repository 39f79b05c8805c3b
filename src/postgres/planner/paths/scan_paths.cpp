#include <algorithm>
#include <cstring>

#include "postgres/common/nodes.h"
#include "postgres/plan_nodes/standalone.h"
#include "postgres/planner/expressions/size_limits.h"
#include "postgres/planner/paths/eligibility.h"
#include "postgres/planner/paths/paths.h"
#include "postgres/planner/paths/row_estimates.h"

extern "C" {
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
}

namespace pg_gpu::postgres {
namespace {

DevicePath table_path(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel,
                      const Eligibility& eligibility) {
  Path* scan = create_seqscan_path(root, rel, nullptr, 0);
  const int columns = list_length(rel->reltarget->exprs) + list_length(rel->baserestrictinfo);
  set_device_cost(scan, planning.price(cost::scan(rel->tuples, columns, eligibility.operations())));
  return {.path = scan};
}

// Whether so few rows pass the other conditions that a regular expression should be tried on those
// in each run, rather than on all rows once.
bool is_filtered(PlannerInfo* root, const RelOptInfo& table) {
  constexpr Selectivity few = 1.0 / 32;
  if (table.rows >= few * table.tuples) return false;
  List* others = NIL;
  for (RestrictInfo* info : ListOf<RestrictInfo>(table.baserestrictinfo)) {
    if (!matches_regular_expression(as<Node>(info->clause))) others = lappend(others, info);
  }
  return clauselist_selectivity(root, others, 0, JOIN_INNER, nullptr) < few;
}

DevicePath subquery_path(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel) {
  const DevicePath* found = device_path_of(*fetch_upper_rel(rel->subroot, UPPERREL_FINAL, nullptr));
  Eligibility outputs(planning, rel->subroot, "select list");
  if (found == nullptr || !outputs.can_compute(found->path->pathtarget->exprs)) return {};
  DevicePath device = *found;
  const Cost cost = device.path->total_cost + outputs.further_cost(device.path->rows);
#if PG_VERSION_NUM >= 160000
  device.path =
      &create_subqueryscan_path(root, rel, device.path, false, NIL, rel->lateral_relids)->path;
#else
  device.path = &create_subqueryscan_path(root, rel, device.path, NIL, rel->lateral_relids)->path;
#endif
  set_device_cost(device.path, cost);
  return device;
}

DevicePath work_table_path(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel) {
  if (!planning.is_iterated) return {};
  Path* scan = create_worktablescan_path(root, rel, nullptr);
  set_device_cost(scan,
                  planning.price(cost::scan(rel->tuples, list_length(rel->reltarget->exprs), 0)));
  return {.path = scan};
}

// The query's own cost is the statement's already, as that of an InitPlan.
DevicePath with_query_path(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel,
                           const RangeTblEntry& entry) {
  if (entry.self_reference) return work_table_path(planning, root, rel);
  const PlannerInfo* owner = root;
  for (Index level = 0; level < entry.ctelevelsup; ++level) owner = owner->parent_root;
  int index = 0;
  while (strcmp(nth<CommonTableExpr>(owner->parse->cteList, index)->ctename, entry.ctename) != 0)
    ++index;
  const int plan_id = list_nth_int(owner->cte_plan_ids, index);
  Plan* top = nth<Plan>(root->glob->subplans, plan_id - 1);
  const bool is_series = IsA(top, RecursiveUnion) && stands_alone(top, root->glob->subplans);
  if (!planning.is_pure || !(is_series || is_fusable(*root, plan_id))) return {};
#if PG_VERSION_NUM >= 170000
  Path* scan = create_ctescan_path(root, rel, NIL, nullptr);
#else
  Path* scan = create_ctescan_path(root, rel, nullptr);
#endif
  set_device_cost(scan,
                  planning.price(cost::scan(rel->tuples, list_length(rel->reltarget->exprs), 0)));
  return {.path = scan};
}

// Of a lateral VALUES, or of a subquery or a branch with no FROM that may use outer values.
DevicePath listed_rows_path(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel,
                            const RangeTblEntry& entry, Eligibility& eligibility) {
  if (!planning.is_pure || !planning.allows(Stage::correlation) ||
      list_length(entry.values_lists) > max_branches) {
    return {};
  }
  for (List* row : ListOf<List>(entry.values_lists)) {
    if (!eligibility.can_compute(row)) return {};
  }
  Path* rows = entry.rtekind == RTE_VALUES ? create_valuesscan_path(root, rel, rel->lateral_relids)
                                           : create_resultscan_path(root, rel, rel->lateral_relids);
  set_device_cost(rows, 0);
  return {.path = rows};
}

// Of a function in FROM. A plan of its own could not feed a whole statement then.
bool needs_subquery(const RangeTblEntry& entry) {
  return any_node(lappend(list_copy(entry.functions), entry.tablefunc), [](Node* node) {
    return IsA(node, Param) && as<Param>(node)->paramkind == PARAM_EXEC;
  });
}

// Of partitions, of children by inheritance, or of the branches of a UNION ALL.
DevicePath append_path(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel,
                       Eligibility& eligibility) {
  DevicePath all;
  List* branches = NIL;
  Cost total = 0;
  bool any_on_device = false;
  for (const AppendRelInfo* info : ListOf<AppendRelInfo>(root->append_rel_list)) {
    RelOptInfo* child = root->simple_rel_array[info->child_relid];
    if (info->parent_relid != rel->relid || child == nullptr || IS_DUMMY_REL(child)) continue;
    const DevicePath branch = device_input(planning, *root, *child);
    if (branch.path == nullptr) return {};
    if (!is_feed_path(branch.path) && !eligibility.can_compute(child->reltarget->exprs)) return {};
    any_on_device = any_on_device || !is_feed_path(branch.path);
    all.fed = all.fed || branch.fed;
    all.joins = std::max(all.joins, branch.joins);
    total += branch.path->total_cost;
    branches = IsA(branch.path, AppendPath)
                   ? list_concat(branches, as<AppendPath>(branch.path)->subpaths)
                   : lappend(branches, branch.path);
  }
  if (!any_on_device) return {};
  if (list_length(branches) > max_branches) {
    eligibility.refuse(
        "it has over 1,024 partitions or branches; a condition on the partition key would prune "
        "them");
    return {};
  }
#if PG_VERSION_NUM >= 190000
  all.path = &create_append_path(root, rel, {branches, NIL, NIL}, NIL, nullptr, 0, false, -1)->path;
#else
  all.path = &create_append_path(root, rel, branches, NIL, NIL, nullptr, 0, false, -1)->path;
#endif
  all.path->rows = rel->rows;
  set_device_cost(all.path, total + planning.price(cost::scan(
                                        2 * rel->rows, list_length(rel->reltarget->exprs), 0)));
  return all;
}

}  // namespace

void add_scan_paths(const DevicePlanning& planning, PlannerInfo* root, RelOptInfo* rel,
                    const RangeTblEntry& entry) {
  const bool is_lateral = !bms_is_empty(rel->lateral_relids);
  Eligibility eligibility(planning, root, "scan", rel->relids);
  if (IS_DUMMY_REL(rel) && !IS_OTHER_REL(rel))
    eligibility.refuse("its conditions or constraints prove it empty, so nothing is read");
  if (IS_DUMMY_REL(rel) || (entry.inh && !planning.allows(Stage::appends))) return;
  const bool is_correlated_branch = planning.is_correlated && IS_OTHER_REL(rel);
  const bool is_listed = (is_lateral && entry.rtekind == RTE_VALUES) ||
                         ((is_lateral || is_correlated_branch) && entry.rtekind == RTE_RESULT);
  const bool is_expanded = (entry.rtekind == RTE_FUNCTION || entry.rtekind == RTE_TABLEFUNC) &&
                           (is_lateral || planning.is_correlated || needs_subquery(entry));
  if (is_lateral &&
      (entry.inh || (rel->subroot == nullptr && !is_listed && !is_expanded) || IS_OTHER_REL(rel))) {
    planning.findings->has_merged_lateral = true;
    eligibility.refuse(
        "it lies in a LATERAL subquery that PostgreSQL has merged into the outer query; write that "
        "as a plain join");
    return;
  }
  const bool is_table = !entry.inh && !is_listed && !is_expanded && entry.rtekind != RTE_SUBQUERY &&
                        entry.rtekind != RTE_CTE;
  if (is_table && !eligibility.can_scan(entry)) return;
  if (is_table && is_filtered(root, *rel)) planning.findings->note_filtered(entry.relid);
  if (is_table) correct_estimate(planning, *root, rel);
  List* conditions = NIL;
  for (RestrictInfo* info : ListOf<RestrictInfo>(entry.inh ? NIL : rel->baserestrictinfo)) {
    conditions = lappend(conditions, info->clause);
  }
  if (!eligibility.can_compute(conditions) || !eligibility.can_defer(rel->reltarget->exprs)) return;

  DevicePath device;
  if (entry.inh) {
    device = append_path(planning, root, rel, eligibility);
  } else if (is_listed) {
    device = listed_rows_path(planning, root, rel, entry, eligibility);
  } else if (is_expanded) {
    device = function_path(planning, root, rel, entry, eligibility);
  } else if (entry.rtekind == RTE_CTE) {
    device = with_query_path(planning, root, rel, entry);
  } else {
    device = is_table ? table_path(planning, root, rel, eligibility)
                      : subquery_path(planning, root, rel);
  }
  if (device.path == nullptr) return;
  set_device_cost(device.path, device.path->total_cost + eligibility.further_cost(rel->tuples));
  keep_device_path(rel, device);
  if (!is_lateral) offer_fragment_root(planning, rel, device, rel->reltarget);
}

}  // namespace pg_gpu::postgres
