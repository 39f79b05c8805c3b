#include "postgres/planner/shaping.h"

#include <algorithm>

#include "postgres/admin/settings.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/costs/models.h"
#include "postgres/costs/native_work.h"
#include "postgres/elimination/rewrite.h"
#include "postgres/planner/gate.h"

extern "C" {
#include "executor/executor.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
}

namespace pg_gpu::postgres {
namespace {

planner_hook_type next_planner = nullptr;
set_rel_pathlist_hook_type next_scan_hook = nullptr;
set_join_pathlist_hook_type next_join_hook = nullptr;
create_upper_paths_hook_type next_upper_hook = nullptr;

// Set while the innermost planning is a second one.
const Shaping* current_shaping = nullptr;

// Planning evaluates functions, whose own statements come through here in the middle of it.
PlannedStmt* plan_once(const Shaping* shaping, const Planning& planning) {
  const auto plan = [&] {
    return next_planner(planning.query, planning.text, planning.options, planning.parameters);
  };
  const Shaping* outer_shaping = current_shaping;
  if (shaping == nullptr && outer_shaping == nullptr) return plan();
  const bool outer_merge_joins = enable_mergejoin;
  PlannedStmt* volatile statement = nullptr;
  current_shaping = shaping;
  // Merge joins take half the time of a join search, and have no use for a fragment's rows.
  if (outer_shaping != nullptr) enable_mergejoin = outer_shaping->native_merge_joins;
  if (shaping != nullptr) enable_mergejoin = false;
  PG_TRY();
  statement = plan();
  PG_FINALLY();
  current_shaping = outer_shaping;
  if (shaping != outer_shaping) enable_mergejoin = outer_merge_joins;
  PG_END_TRY();
  return statement;
}

NativePlan plan_and_assess(const Planning& planning) {
  Planning untouched = planning;
  untouched.query = copy_node(planning.query);
  PlannedStmt* statement = plan_once(nullptr, planning);
  const NativeWork native = native_work_of(*statement);
  return {untouched,
          statement,
          {.key = native.key,
           .kin = native.kin,
           .native_ms = modelled_ms(native.kin, cost::Place::native, native.work),
           .device_work = {{cost::Term::returned_values,
                            native.work[cost::Term::native_returned_values]}},
           .native_jit_flags = statement->jitFlags}};
}

Shaping shaping_for(const NativePlan& native, Extent extent, Findings& findings) {
  Shaping shaping{.model = called_by_postgres(shipped_model),
                  .forced = extent != Extent::mixed,
                  .risks_fallbacks = extent == Extent::forced,
                  .is_pure = !contain_volatile_functions(as<Node>(native.untouched.query)),
                  .native_merge_joins = current_shaping != nullptr
                                            ? current_shaping->native_merge_joins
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

// Nothing for a level that stays native. One that refers to an outer row is of use only as a part
// of the fragment above. All of a level's references are known before its first scan is planned.
std::optional<Shaping> shaping_of(const PlannerInfo& root) {
  if (current_shaping == nullptr) return std::nullopt;
  Shaping level = *current_shaping;
  for (const PlannerInfo* outer = root.parent_root; outer != nullptr; outer = outer->parent_root) {
    if (outer->hasRecursion) {
      level.findings->note("WITH RECURSIVE", "it has no form on a device");
      return std::nullopt;
    }
    if (outer->plan_params != NIL) level.is_correlated = level.forced = true;
  }
  if (level.is_correlated && !(level.is_pure && level.allows(Stage::correlation)))
    return std::nullopt;
  return level;
}

void on_scan(PlannerInfo* root, RelOptInfo* rel, Index index, RangeTblEntry* entry) {
  if (next_scan_hook != nullptr) next_scan_hook(root, rel, index, entry);
  if (const auto shaping = shaping_of(*root)) shape_scan(*shaping, root, rel, *entry);
}

void on_join(PlannerInfo* root, RelOptInfo* joined, RelOptInfo* outer, RelOptInfo* inner,
             JoinType type, JoinPathExtraData* extra) {
  if (next_join_hook != nullptr) next_join_hook(root, joined, outer, inner, type, extra);
  if (const auto shaping = shaping_of(*root))
    shape_join(*shaping, root, joined, outer, inner, type, extra);
}

void on_upper(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* output,
              void* extra) {
  if (next_upper_hook != nullptr) next_upper_hook(root, stage, input, output, extra);
  if (const auto shaping = shaping_of(*root))
    shape_upper(*shaping, root, stage, input, output, extra);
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

void install_shaping() {
  next_planner = planner_hook != nullptr ? planner_hook : standard_planner;
  next_scan_hook = std::exchange(set_rel_pathlist_hook, on_scan);
  next_join_hook = std::exchange(set_join_pathlist_hook, on_join);
  next_upper_hook = std::exchange(create_upper_paths_hook, on_upper);
}

PlannedStmt* plan_natively(const Planning& planning) { return plan_once(nullptr, planning); }

NativePlan best_native_plan(const Planning& planning) {
  // The estimates of grouped subqueries are the poorer ones.
  constexpr double required_lead = 2;
  const NativePlan plain = plan_and_assess(planning);
  const Offload elimination = elimination_setting();
  if (elimination == Offload::off || offload_setting() == Offload::off ||
      (elimination == Offload::by_cost && !has_exploding_join(*plain.statement)) ||
      !has_extension()) {
    return plain;
  }
  Planning rewritten = planning;
  rewritten.query = with_joins_eliminated(plain.untouched.query);
  if (rewritten.query == nullptr) return plain;
  const NativePlan eliminated = plan_and_assess(rewritten);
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
    PlannedStmt* shape = plan_once(&shaping, planning);
    Outlook outlook = native.outlook;
    outlook.device_work += findings.all_backend_help();
    outlook.is_mixed = extent == Extent::mixed;
    const OffloadedStatement offloaded =
        called_by_postgres([&] { return offload_statement(*native.statement, shape, outlook); });
    const auto [reason, stage] = offloaded.refusal;
    if (reason == nullptr) return offloaded;
    findings.note(name_of(stage), reason);
    const unsigned excluded =
        shaping.excluded | static_cast<unsigned>(stage == Stage::none ? Stage::all : stage);
    if (std::exchange(shaping.excluded, excluded) == excluded) return {};
  }
}

}  // namespace pg_gpu::postgres
