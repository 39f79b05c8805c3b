#include "postgres/planner/hooks.h"

#include <utility>

#include "postgres/common/settings.h"
#include "postgres/planner/choice.h"
#include "postgres/planner/precheck.h"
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
  const ChosenPlan chosen = choose_plan(native);
  recent.learn(*chosen.statement, chosen.is_short && !native.eliminates_joins);
  return conclude_planning(native, chosen.statement);
}

PlannedStmt* plan_statement(Query* query, const char* text, int options, ParamListInfo parameters) {
  if (query == pending_inspection.query) {
    const Inspection inspection = std::exchange(pending_inspection, {});
    const NativePlan native = best_native_plan({query, text, options, parameters});
    inspection.inspect(native, inspection.context);
    return native.statement;
  }
  const bool forced = offload_setting() == Offload::always;
  if (offload_setting() == Offload::off || objection_to_query(*query) != nullptr) {
    return plan_natively({query, text, options, parameters});
  }
  if (!forced) return plan_by_cost({query, text, options, parameters});
  const NativePlan native = best_native_plan({query, text, options, parameters});
  if (objection_to_plan(native.untouched.query, *native.statement, options) != nullptr) {
    return conclude_planning(native, native.statement);
  }
  Findings findings;
  PlannedStmt* offloaded = offload(native, Extent::forced, findings).statement;
  return conclude_planning(native, offloaded != nullptr ? offloaded : native.statement);
}

}  // namespace

PlannedStmt* plan_and_inspect(const Planning& planning, Inspector inspect, void* context) {
  const Inspection outer = std::exchange(pending_inspection, {planning.query, inspect, context});
  PlannedStmt* volatile statement = nullptr;
  PG_TRY();
  statement = planner(planning.query, planning.text, planning.options, planning.parameters);
  PG_FINALLY();
  pending_inspection = outer;
  PG_END_TRY();
  return statement;
}

void install_planner() {
  install_device_planning();
  planner_hook = plan_statement;
}

}  // namespace pg_gpu::postgres
