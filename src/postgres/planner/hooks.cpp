#include "postgres/planner/hooks.h"

#include <utility>

#include "postgres/common/settings.h"
#include "postgres/planner/choice.h"
#include "postgres/planner/precheck.h"
#include "postgres/policy/accounting.h"
#include "postgres/policy/native_reason.h"
#include "postgres/policy/short_statements.h"

extern "C" {
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
}

namespace pg_gpu::postgres {
namespace {

struct Inspection {
  const Query* query = nullptr;
  Inspector inspect = nullptr;
  void* context = nullptr;
};
Inspection pending_inspection;

PlannedStmt* plan_by_cost(const Planning& planning) {
  const ShortStatement recent(planning);
  if (recent.is_known()) {
    PlannedStmt* statement = plan_natively(planning);
    recent.check(statement);
    return statement;
  }
  const NativePlan native = best_native_plan(planning);
  const ChosenPlan chosen = choose_plan(native, intent_of(planning.text));
  recent.learn(*chosen.statement, chosen.is_short && !native.eliminates_joins);
  PlannedStmt* statement = conclude_planning(native, chosen.statement);
  return chosen.reason == nullptr || chosen.is_short
             ? statement
             : with_native_reason(statement, chosen.reason, chosen.cause);
}

PlannedStmt* plan_statement(const Planning& planning) {
  Query* query = planning.query;
  if (query == pending_inspection.query) {
    const Inspection inspection = std::exchange(pending_inspection, {});
    const NativePlan native = best_native_plan(planning);
    inspection.inspect(native, inspection.context);
    return native.is_kept ? plan_natively(planning) : native.statement;
  }
  const bool forced = offload_setting() == Offload::always;
  if (offload_setting() == Offload::off) return plan_natively(planning);
  if (!may_read_user_table(*query)) {
    PlannedStmt* statement = plan_natively(planning);
    // Then it reads a sample or a foreign table.
    const bool needs_reason =
        statement->commandType == CMD_SELECT && has_users_relation(*statement);
    return needs_reason ? with_native_reason(statement, reads_no_table) : statement;
  }
  if (const char* objection = objection_to_query(*query))
    return with_native_reason(plan_natively(planning), objection);
  if (!forced) return plan_by_cost(planning);
  const NativePlan native = best_native_plan(planning);
  const char* reason =
      objection_to_plan(native.untouched.query, *native.statement, planning.options);
  if (reason == nullptr) {
    Findings findings{.wants_reasons = true};
    const OffloadedStatement most = offload(native, Extent::forced, findings);
    if (most.is_whole()) return conclude_planning(native, most.statement);
    reason = findings.reasons != NIL ? findings.first_reason() : step_has_no_form;
    if (most.statement != nullptr)
      return with_native_reason(conclude_planning(native, most.statement), reason);
  }
  return with_native_reason(conclude_planning(native, native.statement), reason);
}

}  // namespace

PlannedStmt* plan_and_inspect(const Planning& planning, Inspector inspect, void* context) {
  const Inspection outer = std::exchange(pending_inspection, {planning.query, inspect, context});
  PlannedStmt* volatile statement = nullptr;
  PG_TRY();
  statement = plan_with(planner, planning);
  PG_FINALLY();
  pending_inspection = outer;
  PG_END_TRY();
  return statement;
}

void install_planner() {
  install_device_planning();
  planner_hook = [](auto... arguments) { return plan_statement({arguments...}); };
}

}  // namespace pg_gpu::postgres
