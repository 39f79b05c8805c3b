#include "postgres/planner/shaping.h"

#include <algorithm>

#include "postgres/admin/settings.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/costs/models.h"
#include "postgres/costs/native_work.h"
#include "postgres/elimination/rewrite.h"
#include "postgres/executor/plan_nodes.h"
#include "postgres/planner/gate.h"
#include "postgres/planner/path_hooks.h"

extern "C" {
#include "executor/executor.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
}

namespace pg_gpu::postgres {
namespace {

planner_hook_type next_planner = nullptr;

// Planning evaluates functions, whose own statements come through here in the middle of it.
PlannedStmt* plan_once(const Shaping* shaping, const Planning& planning) {
  const auto plan = [&] {
    return next_planner(planning.query, planning.text, planning.options, planning.parameters);
  };
  if (shaping == nullptr && current_shaping() == nullptr) return plan();

  const bool outer_merge_joins = enable_mergejoin;
  PlannedStmt* volatile statement = nullptr;
  const Shaping* outer_shaping = use_shaping(shaping);
  // Merge joins take half the time of a join search, and have no use for a fragment's rows.
  if (outer_shaping != nullptr) enable_mergejoin = outer_shaping->native_merge_joins;
  if (shaping != nullptr) enable_mergejoin = false;
  PG_TRY();
  statement = plan();
  PG_FINALLY();
  use_shaping(outer_shaping);
  enable_mergejoin = outer_merge_joins;
  PG_END_TRY();
  return statement;
}

// Of a statement that has been planned before. Extensions that count plans, as pg_stat_statements
// does, pass over a query that has no identifier.
PlannedStmt* plan_again(const Shaping* shaping, const Planning& planning) {
  const auto identifier = std::exchange(planning.query->queryId, 0);
  PlannedStmt* statement = plan_once(shaping, planning);
  statement->queryId = identifier;
  return statement;
}

NativePlan plan_and_assess(const Planning& planning, decltype(plan_once) plan) {
  Planning untouched = planning;
  untouched.query = copy_node(planning.query);
  PlannedStmt* statement = plan(nullptr, planning);
  const NativeWork native = native_work_of(*statement);
  return {untouched,
          statement,
          {.key = native.key,
           .kin = native.kin,
           .native_ms = modelled_ms(native.kin, cost::Place::native, native.work),
           .device_work = {{cost::Term::returned_values,
                            native.work[cost::Term::native_returned_values]}},
           .native_jit_flags = statement->jitFlags},
          native.rows_read};
}

Shaping shaping_for(const NativePlan& native, Extent extent, Findings& findings) {
  Shaping shaping{.model = called_by_postgres(shipped_model),
                  .forced = extent != Extent::mixed,
                  .risks_fallbacks = extent == Extent::forced,
                  .is_pure = !contain_volatile_functions(as<Node>(native.untouched.query)),
                  .native_merge_joins = current_shaping() != nullptr
                                            ? current_shaping()->native_merge_joins
                                            : enable_mergejoin,
                  .findings = &findings};
  if (extent == Extent::forced) return shaping;
  const Forecast forecast = forecast_of(native.outlook.key, native.outlook.native_ms);
  if (forecast.record.has_true_rows) shaping.true_rows_key = native.outlook.key;
  if (extent == Extent::mixed) {
    shaping.unit_ms =
        forecast.prospects.native_ms / std::max(native.statement->planTree->total_cost, 1.0);
  }
  return shaping;
}

// A cursor that says nothing of scrolling can scroll if its plan can, and must not lose that.
int shaping_options(const PlannedStmt& native, int cursor_options) {
  const bool may_scroll = (cursor_options & CURSOR_OPT_FAST_PLAN) != 0 &&
                          (cursor_options & CURSOR_OPT_NO_SCROLL) == 0 &&
                          ExecSupportsBackwardScan(native.planTree);
  return (cursor_options & ~(CURSOR_OPT_PARALLEL_OK | CURSOR_OPT_FAST_PLAN)) |
         (may_scroll ? CURSOR_OPT_SCROLL : 0);
}

}  // namespace

void install_shaping() { next_planner = planner_hook != nullptr ? planner_hook : standard_planner; }

PlannedStmt* plan_natively(const Planning& planning) { return plan_once(nullptr, planning); }

NativePlan best_native_plan(const Planning& planning) {
  // The estimates of grouped subqueries are the poorer ones.
  constexpr double required_lead = 2;
  const NativePlan plain = plan_and_assess(planning, plan_once);
  const Offload elimination = elimination_setting();
  if (elimination == Offload::off || offload_setting() == Offload::off ||
      (elimination == Offload::by_cost && !has_exploding_join(*plain.statement)) ||
      !has_extension() || involves_other_extension(*plain.statement)) {
    return plain;
  }
  Planning rewritten = planning;
  rewritten.query = with_joins_eliminated(plain.untouched.query);
  if (rewritten.query == nullptr) return plain;
  const NativePlan eliminated = plan_and_assess(rewritten, plan_again);
  const bool is_cheaper = required_lead * eliminated.outlook.native_ms < plain.outlook.native_ms;
  return is_cheaper || elimination == Offload::always ? eliminated : plain;
}

// Shapes the statement, and again without each stage that turns out to have no translation.
OffloadedStatement offload(const NativePlan& native, Extent extent, Findings& findings) {
  Shaping shaping = shaping_for(native, extent, findings);
  Planning planning = native.untouched;
  planning.options = shaping_options(*native.statement, planning.options);
  while (true) {
    findings.backend_help = NIL;
    planning.query = copy_node(native.untouched.query);
    PlannedStmt* shape = plan_again(&shaping, planning);
    if (involves_other_extension(*shape)) {
      findings.note("statement", run_by_other_extension);
      return {};
    }
    Outlook outlook = native.outlook;
    outlook.device_work += findings.all_backend_help();
    outlook.is_mixed = extent == Extent::mixed;
    outlook.hides_rows = findings.hides_rows;
    const OffloadedStatement offloaded = called_by_postgres(
        [&] { return offload_statement(*native.statement, shape, findings, outlook); });
    const auto [reason, stage] = offloaded.refusal;
    if (reason == nullptr) return offloaded;
    findings.note(name_of(stage), reason);
    const unsigned excluded =
        shaping.excluded | static_cast<unsigned>(stage == Stage::none ? Stage::all : stage);
    if (std::exchange(shaping.excluded, excluded) == excluded) return {};
  }
}

}  // namespace pg_gpu::postgres
