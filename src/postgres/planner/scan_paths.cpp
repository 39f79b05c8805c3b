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

}  // namespace

void shape_scan(const Shaping& shaping, PlannerInfo* root, RelOptInfo* rel,
                const RangeTblEntry& entry) {
  if (!can_scan(entry) || IS_DUMMY_REL(rel) || !bms_is_empty(rel->lateral_relids) ||
      runs_repeatedly(*root)) {
    return;
  }
  List* conditions = NIL;
  for (RestrictInfo* info : ListOf<RestrictInfo>(rel->baserestrictinfo)) {
    conditions = lappend(conditions, info->clause);
  }
  List* columns = rel->reltarget->exprs;
  if (!can_compute(root, conditions) || !can_defer(root, columns)) return;

  Path* scan = create_seqscan_path(root, rel, nullptr, 0);
  set_device_cost(scan, shaping.model.planner_cost(
                            cost::scan(rel->tuples, list_length(columns) + list_length(conditions),
                                       operations_in(rel->baserestrictcost))));
  const DevicePath device{.path = scan};
  keep_device_path(rel, device);
  offer_exit(shaping, rel, device, rel->reltarget);
}

}  // namespace pg_gpu::postgres
