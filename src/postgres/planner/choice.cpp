#include "postgres/planner/choice.h"

#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/device_planning.h"
#include "postgres/planner/expressions/speculation.h"
#include "postgres/planner/precheck.h"

extern "C" {
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/syscache.h"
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

constexpr const char* index_is_approximate = "an index finds its nearest vectors";

bool has_added_access_method(Oid index) {
  HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
  if (tuple == nullptr) elog(ERROR, "cache lookup failed for index %u", index);
  const Oid method = as<FormData_pg_class>(GETSTRUCT(tuple))->relam;
  ReleaseSysCache(tuple);
  return method >= FirstNormalObjectId;
}

// Invalid unless the node scans an index in the order of an operator.
Oid ordering_index(Plan* node) {
  if (IsA(node, IndexScan) && as<IndexScan>(node)->indexorderby != NIL)
    return as<IndexScan>(node)->indexid;
  if (IsA(node, IndexOnlyScan) && as<IndexOnlyScan>(node)->indexorderby != NIL)
    return as<IndexOnlyScan>(node)->indexid;
  return InvalidOid;
}

bool may_approximate(Plan* node) {
  if (node == nullptr) return false;
  check_stack_depth();
  const Oid index = ordering_index(node);
  bool found = OidIsValid(index) && has_added_access_method(index);
  for_each_child(node, [&](Plan* child) { found = found || may_approximate(child); });
  return found;
}

// Only PostgreSQL's own access methods are known to find the nearest rows exactly. With any other,
// an answer might change with the place where the statement runs.
bool may_approximate(const PlannedStmt& statement) {
  for (Plan* subplan : ListOf<Plan>(statement.subplans)) {
    if (may_approximate(subplan)) return true;
  }
  return may_approximate(statement.planTree);
}

// Its native parts are planned anew, and may take an index that the native plan does without.
bool may_approximate(const OffloadedStatement& plan) {
  if (plan.statement == nullptr) return false;
  return may_approximate(plan.is_whole() ? *plan.fragment(0).device_plan : *plan.statement);
}

const char* objection_to(const NativePlan& native) {
  if (may_approximate(*native.statement)) return index_is_approximate;
  return objection_to_plan(native.untouched.query, *native.statement, native.untouched.options);
}

OffloadedStatement safely_offloaded(const NativePlan& native, Extent extent) {
  Findings findings{.wants_reasons = true};
  OffloadedStatement plan = offload(native, extent, findings);
  if (plan.statement == nullptr || (!plan.is_whole() && findings.reasons != NIL))
    plan.refusal = findings.first_reason();
  if (may_approximate(plan)) return {.refusal = index_is_approximate};
  if (!may_run_away(plan, native)) return plan;
  return {.refusal = "a device would call a slow function for rows that the native plan skips"};
}

}  // namespace

ChosenPlan choose_plan(const NativePlan& native, Intent intent) {
  return decide_on_plan(native, {objection_to, safely_offloaded}, intent);
}

}  // namespace pg_gpu::postgres
