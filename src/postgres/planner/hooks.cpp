#include "postgres/planner/hooks.h"

#include "postgres/admin/settings.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/executor/fragment_plan.h"
#include "postgres/executor/history.h"
#include "postgres/executor/plan_nodes.h"
#include "postgres/executor/readiness.h"
#include "postgres/executor/subplans.h"
#include "postgres/planner/choice.h"
#include "postgres/planner/gate.h"
#include "postgres/planner/paths.h"
#include "postgres/planner/statement.h"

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
ExecutorStart_hook_type next_executor_start = nullptr;

// Set while the innermost planning is a second one.
const Shaping* current_shaping = nullptr;

// Planning evaluates functions, whose own statements come through here in the middle of it.
PlannedStmt* plan_once(const Shaping* shaping, Query* query, const char* text, int options,
                       ParamListInfo parameters) {
  const Shaping* outer_shaping = current_shaping;
  const bool outer_merge_joins = enable_mergejoin;
  PlannedStmt* volatile statement = nullptr;
  current_shaping = shaping;
  // Merge joins take half the time of a join search, and have no use for a fragment's rows.
  if (outer_shaping != nullptr) enable_mergejoin = outer_shaping->native_merge_joins;
  if (shaping != nullptr) enable_mergejoin = false;
  PG_TRY();
  statement = next_planner(query, text, options, parameters);
  PG_FINALLY();
  current_shaping = outer_shaping;
  if (shaping != outer_shaping) enable_mergejoin = outer_merge_joins;
  PG_END_TRY();
  return statement;
}

// Shapes the statement, and again without each stage that turns out to have no translation.
OffloadedStatement offload(Shaping shaping, const Query* untouched, const PlannedStmt& native,
                           const char* text, int options, ParamListInfo parameters) {
  while (true) {
    shaping.findings->shaped_correlation = false;
    PlannedStmt* shape = plan_once(&shaping, copy_node(untouched), text,
                                   shaping_options(native, options), parameters);
    OffloadedStatement offloaded;
    if (shaping.forced || would_gain(native, *shape)) {
      offloaded =
          called_by_postgres([&] { return offload_statement(native, shape, shaping.model); });
    } else if (shaping.findings->shaped_correlation) {
      offloaded.refusal = {native_is_cheaper, Stage::correlation};
    }
    const auto [reason, stage] = offloaded.refusal;
    if (reason == nullptr) return offloaded;
    shaping.findings->note(name_of(stage), reason);
    const unsigned excluded =
        shaping.excluded | static_cast<unsigned>(stage == Stage::none ? Stage::all : stage);
    if (std::exchange(shaping.excluded, excluded) == excluded) return {};
  }
}

Shaping shaping_for(Query* untouched, bool forced, Findings& findings) {
  return {.model = called_by_postgres(current_cost_model),
          .forced = forced,
          .is_pure = !contain_volatile_functions(as<Node>(untouched)),
          .native_merge_joins =
              current_shaping != nullptr ? current_shaping->native_merge_joins : enable_mergejoin,
          .findings = &findings};
}

PlannedStmt* plan_statement(Query* query, const char* text, int options, ParamListInfo parameters) {
  const bool forced = offload_setting() == Offload::always;
  const bool may_offload =
      offload_setting() != Offload::off && objection_to_query(*query, forced) == nullptr;
  Query* untouched = may_offload ? copy_node(query) : nullptr;
  PlannedStmt* native = plan_once(nullptr, query, text, options, parameters);
  if (!may_offload || objection_to_plan(untouched, *native, options, forced) != nullptr)
    return native;

  Findings findings;
  const Shaping shaping = shaping_for(untouched, forced, findings);
  const OffloadedStatement offloaded =
      offload(shaping, untouched, *native, text, options, parameters);
  if (offloaded.statement == nullptr) return native;
  if (shaping.forced || called_by_postgres([&] { return is_ready(offloaded, parameters); })) {
    return offloaded.statement;
  }
  mark_provisional(native);
  return native;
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

void on_executor_start(QueryDesc* query, int flags) {
  start_without_subplans(query, flags, next_executor_start);
  discard_if_provisional(*query->plannedstmt);
}

}  // namespace

Diagnosis diagnose(Query* query, const char* text) {
  constexpr int options = CURSOR_OPT_PARALLEL_OK;
  Findings findings{.wants_reasons = true};
  PlannedStmt* native = plan_once(nullptr, copy_node(query), text, options, nullptr);
  const auto offloaded = [&](bool forced, Findings& found) -> OffloadedStatement {
    const char* objection = objection_to_query(*query, forced);
    if (objection == nullptr) objection = objection_to_plan(query, *native, options, forced);
    if (objection == nullptr)
      return offload(shaping_for(query, forced, found), query, *native, text, options, nullptr);
    found.note("statement", objection);
    return {};
  };
  const OffloadedStatement most = offloaded(true, findings);
  // What was refused on the way to a whole fragment has turned out not to be needed.
  if (most.exits != NIL &&
      unpack_fragment(nth<CustomScan>(most.exits, 0)->custom_private).is_whole()) {
    findings.reasons = NIL;
  } else if (findings.reasons == NIL) {
    findings.note("statement", "PostgreSQL runs a part of it that has no form on a device");
  }
  Findings by_cost;
  if (offload_setting() == Offload::off) {
    findings.note("statement", "pg_gpu.offload is off");
  } else if (offload_setting() != Offload::always && most.statement != nullptr &&
             offloaded(false, by_cost).statement == nullptr) {
    findings.note("statement", native_is_cheaper);
  }
  return {native, findings.reasons};
}

void install_planner() {
  register_plan_nodes();
  reserve_history();
  next_planner = planner_hook != nullptr ? planner_hook : standard_planner;
  planner_hook = plan_statement;
  next_scan_hook = std::exchange(set_rel_pathlist_hook, on_scan);
  next_join_hook = std::exchange(set_join_pathlist_hook, on_join);
  next_upper_hook = std::exchange(create_upper_paths_hook, on_upper);
  next_executor_start = ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
  ExecutorStart_hook = on_executor_start;
}

}  // namespace pg_gpu::postgres
