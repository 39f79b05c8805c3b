#include "postgres/executor/subplans.h"

#include "postgres/common/nodes.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/plan_nodes/fragment_plan.h"

namespace pg_gpu::postgres {
namespace {

bool subplans_can_wait(const PlannedStmt& statement) {
  return statement.subplans != NIL && !statement.hasModifyingCTE &&
         is_fragment_root(statement.planTree) &&
         unpack_fragment(as<CustomScan>(statement.planTree)->custom_private).is_whole();
}

// EvalPlanQual gives one changed row to the scans of a plan, which a device cannot stand for.
void recheck_natively(PlanState* node) {
  if (node == nullptr || !IsA(node, ModifyTableState)) return;
  const Plan* rows = outerPlan(node->plan);
  if (is_fragment_root(rows)) as<ModifyTableState>(node)->mt_epqstate.plan = outerPlan(rows);
}

}  // namespace

void start_without_subplans(QueryDesc* query, int flags, ExecutorStart_hook_type start) {
  PlannedStmt* statement = query->plannedstmt;
  if (!subplans_can_wait(*statement)) {
    start(query, flags);
    if (!statement->hasModifyingCTE) return;
    recheck_natively(query->planstate);
    for (PlanState* each : ListOf<PlanState>(query->estate->es_subplanstates))
      recheck_natively(each);
    return;
  }
  PlannedStmt* bare = makeNode(PlannedStmt);
  *bare = *statement;
  bare->subplans = NIL;
  query->plannedstmt = bare;
  start(query, flags);
  query->plannedstmt = query->estate->es_plannedstmt = statement;
}

void start_subplans(EState* estate, int flags) {
  if (estate->es_subplanstates != NIL) return;
  flags &= ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
  const PlannedStmt& statement = *estate->es_plannedstmt;
  // Each may refer to the ones before it.
  for (Plan* subplan : ListOf<Plan>(statement.subplans)) {
    const int number = list_length(estate->es_subplanstates) + 1;
    const int rewind = bms_is_member(number, statement.rewindPlanIDs) ? EXEC_FLAG_REWIND : 0;
    PlanState* state = ExecInitNode(subplan, estate, flags | rewind);
    estate->es_subplanstates = lappend(estate->es_subplanstates, state);
  }
}

}  // namespace pg_gpu::postgres
