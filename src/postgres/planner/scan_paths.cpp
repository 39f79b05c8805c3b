#include "cost/work.h"
#include "postgres/common/nodes.h"
#include "postgres/planner/eligibility.h"
#include "postgres/planner/paths.h"

extern "C" {
#include "optimizer/pathnode.h"
}

namespace pg_gpu::postgres {
namespace {

// A level that refers to an outer row, or lies in a recursion, would run its fragments again and
// again. All of a level's references are known before its first scan is planned.
bool runs_repeatedly(const PlannerInfo& root) {
  for (const PlannerInfo* outer = root.parent_root; outer != nullptr; outer = outer->parent_root) {
    if (outer->plan_params != NIL || outer->hasRecursion) return true;
  }
  return false;
}

DevicePath table_path(const Shaping& shaping, PlannerInfo* root, RelOptInfo* rel) {
  Path* scan = create_seqscan_path(root, rel, nullptr, 0);
  const int columns = list_length(rel->reltarget->exprs) + list_length(rel->baserestrictinfo);
  set_device_cost(scan, shaping.model.planner_cost(cost::scan(
                            rel->tuples, columns, operations_in(rel->baserestrictcost))));
  return {.path = scan};
}

// Null unless the operators above can go on from the subquery's. Its order would be lost there.
const DevicePath* fusable_subquery(PlannerInfo* subquery) {
  if (subquery == nullptr || subquery->init_plans != NIL || subquery->parse->sortClause != NIL)
    return nullptr;
  const DevicePath* device = device_path_of(*fetch_upper_rel(subquery, UPPERREL_FINAL, nullptr));
  return device != nullptr && can_compute(subquery, device->path->pathtarget->exprs) ? device
                                                                                     : nullptr;
}

DevicePath subquery_path(PlannerInfo* root, RelOptInfo* rel, DevicePath device) {
  const Cost cost = device.path->total_cost;
#if PG_VERSION_NUM >= 160000
  device.path = &create_subqueryscan_path(root, rel, device.path, false, NIL, nullptr)->path;
#else
  device.path = &create_subqueryscan_path(root, rel, device.path, NIL, nullptr)->path;
#endif
  set_device_cost(device.path, cost);
  return device;
}

}  // namespace

void shape_scan(const Shaping& shaping, PlannerInfo* root, RelOptInfo* rel,
                const RangeTblEntry& entry) {
  if (IS_DUMMY_REL(rel) || !bms_is_empty(rel->lateral_relids) || runs_repeatedly(*root)) return;
  const DevicePath* subquery = fusable_subquery(rel->subroot);
  if (subquery == nullptr && !can_scan(entry)) return;
  List* conditions = NIL;
  for (RestrictInfo* info : ListOf<RestrictInfo>(rel->baserestrictinfo)) {
    conditions = lappend(conditions, info->clause);
  }
  if (!can_compute(root, conditions) || !can_defer(root, rel->reltarget->exprs)) return;

  const DevicePath device =
      subquery != nullptr ? subquery_path(root, rel, *subquery) : table_path(shaping, root, rel);
  keep_device_path(rel, device);
  offer_exit(shaping, rel, device, rel->reltarget);
}

}  // namespace pg_gpu::postgres
