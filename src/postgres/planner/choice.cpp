#include "postgres/planner/choice.h"

#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/device_planning.h"
#include "postgres/planner/expressions/speculation.h"
#include "postgres/planner/precheck.h"
#include "postgres/types/pgvector.h"

extern "C" {
#include "miscadmin.h"
}

namespace pg_gpu::postgres {
namespace {

// A part of a statement that passes its deadline falls back on operators that have no index. So it
// must not have a call that may be very slow, for rows that the native plan would have spared it.
bool may_run_away(const OffloadedStatement& plan, const NativePlan& native) {
  if (native.rows_read == RowsRead::all || plan.is_whole()) return false;
  for (int i = 0; i < plan.fragment_count(); ++i) {
    for (Node* call : ListOf<Node>(plan.fragment(i).call_expressions)) {
      if (native.rows_read == RowsRead::by_index ? matches_regular_expression(call)
                                                 : !may_speculate(call, Exposure::some_rows)) {
        return true;
      }
    }
  }
  return false;
}

bool searches_vector_index(Plan* node) {
  if (node == nullptr) return false;
  check_stack_depth();
  bool found = IsA(node, IndexScan) &&
               any_node(as<IndexScan>(node)->indexorderbyorig,
                        [](Node* each) { return as_vector_distance(each).has_value(); });
  for_each_child(node, [&](Plan* child) { found = found || searches_vector_index(child); });
  return found;
}

// Such an index reads few of the vectors. It is also approximate, so an answer would change with
// the place where the statement runs.
bool searches_vector_index(const PlannedStmt& statement) {
  for (Plan* subplan : ListOf<Plan>(statement.subplans)) {
    if (searches_vector_index(subplan)) return true;
  }
  return searches_vector_index(statement.planTree);
}

const char* objection_to(const NativePlan& native) {
  if (searches_vector_index(*native.statement)) return "an index finds its nearest vectors";
  return objection_to_plan(native.untouched.query, *native.statement, native.untouched.options);
}

OffloadedStatement safely_offloaded(const NativePlan& native, Extent extent) {
  Findings findings{.wants_reasons = true};
  OffloadedStatement plan = offload(native, extent, findings);
  if (plan.statement == nullptr || (!plan.is_whole() && findings.reasons != NIL))
    plan.refusal = findings.first_reason();
  if (!may_run_away(plan, native)) return plan;
  return {.refusal = "a device would call a slow function for rows that the native plan skips"};
}

}  // namespace

ChosenPlan choose_plan(const NativePlan& native, Intent intent) {
  return decide_on_plan(native, {objection_to, safely_offloaded}, intent);
}

}  // namespace pg_gpu::postgres
