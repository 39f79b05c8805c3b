#include "postgres/planner/device_planning.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/settings.h"
#include "postgres/common/signature.h"
#include "postgres/costs/models.h"
#include "postgres/costs/native_floor.h"
#include "postgres/costs/native_work.h"
#include "postgres/costs/records.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/elimination/rewrite.h"
#include "postgres/planner/join_orders.h"
#include "postgres/planner/kept_fallbacks.h"
#include "postgres/planner/kept_plans.h"
#include "postgres/planner/paths/path_hooks.h"
#include "postgres/planner/precheck.h"
#include "postgres/planner/rewrites.h"
#include "postgres/policy/forecast.h"
#include "postgres/policy/recursions.h"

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
#if PG_VERSION_NUM < 190000
bool enable_eager_aggregate = false;
#endif

// Planning evaluates functions, whose own statements come through here in the middle of it.
PlannedStmt* plan_once(const DevicePlanning* device_planning, const Planning& planning,
                       JoinSearches* searches) {
  const auto plan = [&] { return plan_with(next_planner, planning); };
  JoinSearches* const outer_searches = log_join_searches(searches);
  if (device_planning == nullptr && current_device_planning() == nullptr &&
      searches == outer_searches)
    return plan();

  const bool outer_merge_joins = enable_mergejoin;
  const bool outer_eager_aggregates = enable_eager_aggregate;
  PlannedStmt* volatile statement = nullptr;
  const DevicePlanning* outer_device_planning = use_device_planning(device_planning);
  // Merge joins take half the time of a join search, and have no use for a fragment's rows.
  // Nor has a fragment any for the partial states of an aggregation beneath a join.
  if (outer_device_planning != nullptr) {
    enable_mergejoin = outer_device_planning->native_merge_joins;
    enable_eager_aggregate = outer_device_planning->native_eager_aggregates;
  }
  if (device_planning != nullptr) enable_mergejoin = enable_eager_aggregate = false;
  PG_TRY();
  statement = plan();
  PG_FINALLY();
  log_join_searches(outer_searches);
  use_device_planning(outer_device_planning);
  enable_mergejoin = outer_merge_joins;
  enable_eager_aggregate = outer_eager_aggregates;
  PG_END_TRY();
  return statement;
}

// Of a statement that has been planned before. Extensions that count plans, as pg_stat_statements
// does, pass over a query that has no identifier.
PlannedStmt* plan_again(const DevicePlanning* device_planning, const Planning& planning,
                        JoinSearches* searches) {
  const auto identifier = std::exchange(planning.query->queryId, 0);
  PlannedStmt* statement = plan_once(device_planning, planning, searches);
  statement->queryId = identifier;
  return statement;
}

NativePlan plan_and_assess(const Planning& planning, decltype(plan_once) plan) {
  const double started = now_in_seconds();
  Planning untouched = planning;
  untouched.query = copy_node(planning.query);
  JoinSearches searches;
  PlannedStmt* statement = plan(nullptr, planning, &searches);
  const NativeWork native = native_work_of(*statement);
  NativePlan assessed{untouched,
                      statement,
                      {.key = native.key,
                       .shape_key = native.shape_key,
                       .native_ms = modelled_ms(native.shape_key, cost::Place::native, native.work),
                       .device_work = {{cost::Term::returned_values,
                                        native.work[cost::Term::native_returned_values]}},
                       .native_jit_flags = statement->jitFlags},
                      native.rows_read,
                      searches,
                      started};
  assessed.estimate.key = key_as_searched(assessed);
  return assessed;
}

// Other than in the FROM of the statement itself.
bool is_read_in_subquery(const Query& statement, const CommonTableExpr& with) {
  int readers = with.cterefcount;
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(statement.rtable)) {
    if (entry->rtekind == RTE_CTE && strcmp(entry->ctename, with.ctename) == 0) --readers;
  }
  return readers != 0;
}

// The values that a statement writes are computed last, once for each row, whatever came before.
bool reads_purely(const Query& query) {
  Query reading = query;
  if (query.commandType != CMD_SELECT) {
    reading.targetList = NIL;
    for (TargetEntry* value : ListOf<TargetEntry>(query.targetList)) {
      if (any_node(value, [](Node* node) { return IsA(node, SubLink); }))
        reading.targetList = lappend(reading.targetList, value);
    }
  }
  if (query.hasModifyingCTE) {
    reading.cteList = NIL;
    for (const CommonTableExpr* with : ListOf<CommonTableExpr>(query.cteList)) {
      const Query& own = *as<Query>(with->ctequery);
      if (!reads_purely(own) ||
          (own.commandType != CMD_SELECT && is_read_in_subquery(query, *with)))
        return false;
    }
  }
  return !contain_volatile_functions(as<Node>(&reading));
}

DevicePlanning device_planning_for(const NativePlan& native, Extent extent, Findings& findings) {
  DevicePlanning device_planning{
      .model = called_by_postgres(shipped_model),
      .forced = extent != Extent::mixed,
      .is_pure = reads_purely(*native.untouched.query),
      .native_merge_joins = current_device_planning() != nullptr
                                ? current_device_planning()->native_merge_joins
                                : enable_mergejoin,
      .native_eager_aggregates = current_device_planning() != nullptr
                                     ? current_device_planning()->native_eager_aggregates
                                     : enable_eager_aggregate,
      .findings = &findings};
  if (extent == Extent::forced) return device_planning;
  const Forecast forecast = forecast_of(native.estimate.key, native.estimate.native_ms);
  device_planning.corrections = forecast.record.corrections;
  if (forecast.record.corrections != 0) device_planning.true_rows_key = native.estimate.key;
  if (extent == Extent::mixed ||
      is_recursion_too_long(native.estimate.key, forecast.predicted.native_ms)) {
    device_planning.excluded = static_cast<unsigned>(Stage::recursion);
  }
  if (extent == Extent::mixed) {
    device_planning.unit_ms =
        forecast.predicted.native_ms / std::max(native.statement->planTree->total_cost, 1.0);
  }
  return device_planning;
}

// True rows are worth a new search at first, and then ever more rarely.
std::uint64_t kind_of(const DevicePlanning& planning) {
  return Signature()
      .add(planning.forced ? 1 : 0)
      .add(planning.excluded)
      .add(std::bit_width(planning.corrections))
      .value();
}

// A cursor that says nothing of scrolling can scroll if its plan can, and must not lose that.
int device_planning_options(const PlannedStmt& native, int cursor_options) {
  const bool may_scroll = (cursor_options & CURSOR_OPT_FAST_PLAN) != 0 &&
                          (cursor_options & CURSOR_OPT_NO_SCROLL) == 0 &&
                          ExecSupportsBackwardScan(native.planTree);
  return (cursor_options & ~(CURSOR_OPT_PARALLEL_OK | CURSOR_OPT_FAST_PLAN)) |
         (may_scroll ? CURSOR_OPT_SCROLL : 0);
}

bool is_driven_by_scan_of_target(const PlannedStmt& native) {
  const auto is_driven = [&](Plan* top) {
    Plan* node = top != nullptr && IsA(top, ModifyTable) ? outerPlan(top) : nullptr;
    while (node != nullptr &&
           (IsA(node, Result) || IsA(node, NestLoop) || IsA(node, HashJoin) || IsA(node, Append))) {
      node = IsA(node, Append) ? nth<Plan>(as<Append>(node)->appendplans, 0) : outerPlan(node);
    }
    return node != nullptr && (IsA(node, SeqScan) || IsA(node, BitmapHeapScan)) &&
           is_result_relation(native, as<Scan>(node)->scanrelid);
  };
  for (Plan* with_query : ListOf<Plan>(native.subplans)) {
    if (is_driven(with_query)) return true;
  }
  return is_driven(native.planTree);
}

struct Request {
  DevicePlanning device_planning;
  Estimate common;
};

// Plans the statement for the device, and again without each stage that turns out to have no
// translation.
OffloadedStatement plan_in_stages(const NativePlan& native, const Query* query,
                                  const Request& request) {
  DevicePlanning device_planning = request.device_planning;
  Findings& findings = *device_planning.findings;
  findings.scans_target = is_driven_by_scan_of_target(*native.statement);
  Planning planning = native.untouched;
  planning.explain = nullptr;  // What other extensions add to EXPLAIN is about native plans.
  const bool is_cursor = (planning.options & CURSOR_OPT_FAST_PLAN) != 0;
  findings.may_stop_recursion =
      may_stop_recursion(*native.statement, is_cursor ? Demand::first_row : Demand::all_rows);
  planning.options = device_planning_options(*native.statement, planning.options);
  while (true) {
    findings.backend_help = NIL;
    findings.writes_device_rows = false;
    findings.partial_writes = NIL;
    planning.query = copy_node(query);
    JoinSearches searches{kind_of(device_planning)};
    PlannedStmt* device_plan = plan_again(&device_planning, planning, &searches);
    trust_join_orders(searches, true);
    if (involves_other_extension(*device_plan)) {
      findings.note("statement", run_by_other_extension);
      return {};
    }
    Estimate estimate = request.common;
    estimate.device_work += findings.all_backend_help();
    estimate.hides_rows = findings.hides_rows;
    const TranslatedStatement translated = called_by_postgres(
        [&] { return offload_statement(*native.statement, device_plan, findings, estimate); });
    const auto [reason, stage] = translated.refusal;
    if (translated.why_partial != nullptr) findings.note("statement", translated.why_partial);
    if (reason == nullptr) return translated.offloaded;
    findings.note(name_of(stage), reason);
    const unsigned excluded =
        device_planning.excluded | static_cast<unsigned>(stage == Stage::none ? Stage::all : stage);
    if (std::exchange(device_planning.excluded, excluded) == excluded) return {};
  }
}

// The rows that UPDATE and its kin are to change come with a column for each table that is joined.
OffloadedStatement plan_for_device(const NativePlan& native, void* context) {
  const Request& request = *static_cast<Request*>(context);
  Findings& findings = *request.device_planning.findings;
  Query* query = native.untouched.query;
  if (!request.device_planning.is_pure || query->hasModifyingCTE ||
      (query->commandType != CMD_SELECT && query->commandType != CMD_INSERT)) {
    return plan_in_stages(native, query, request);
  }
  query = with_arrays_as_subqueries(query);
  const OffloadedStatement planned = plan_in_stages(native, query, request);
  if (planned.is_whole() || !findings.has_merged_lateral || !request.device_planning.forced)
    return planned;
  // Natively such a subquery would run for each row, so only a whole statement may keep it.
  List* reasons = std::exchange(findings.reasons, NIL);
  const OffloadedStatement kept = plan_in_stages(native, with_laterals_kept(query), request);
  if (kept.is_whole()) return kept;
  findings.reasons = reasons;
  return planned;
}

// Another extension's planner may want to see each statement.
bool may_skip_planning() {
#if PG_VERSION_NUM >= 190000
  if (planner_setup_hook != nullptr || planner_shutdown_hook != nullptr) return false;
#endif
  return next_planner == standard_planner;
}

PlannedStmt* plan_in_remembered_order(const Planning& planning) {
  JoinSearches searches;
  return plan_again(nullptr, planning, &searches);
}

void provide_fallback(const NativePlan& native, PlannedStmt& chosen) {
  if (!native.is_kept) {
    if (may_skip_planning()) keep_fallback(native, chosen, plan_in_remembered_order);
  } else if (auto* root = as<CustomScan>(chosen.planTree);
             is_fragment_root(chosen.planTree) &&
             unpack_fragment(root->custom_private).is_whole()) {
    root->custom_exprs = native.fallback_key.shape.constants;
  }
}

}  // namespace

void install_device_planning() {
  install_join_orders();
  next_planner = planner_hook != nullptr ? planner_hook : standard_planner;
}

PlannedStmt* plan_natively(const Planning& planning) {
  return plan_once(nullptr, planning, nullptr);
}

// A remembered order or a kept plan is good enough for a fallback, but a statement that stays
// native gets the plan that it would have without pg_gpu.
PlannedStmt* conclude_planning(const NativePlan& native, PlannedStmt* chosen) {
  const bool stays_native = chosen == native.statement;
  trust_join_orders(native.searches, !stays_native);
  if (!stays_native) {
    provide_fallback(native, *chosen);
    return chosen;
  }
  if (native.is_kept) forget_fallback(native);
  if (!native.searches.has_replayed && !native.is_kept) return chosen;
  Planning planning = native.untouched;
  planning.query = copy_node(planning.query);
  PlannedStmt* own = plan_again(nullptr, planning, nullptr);
  own->invalItems = list_concat(own->invalItems, chosen->invalItems);
  return own;
}

NativePlan best_native_plan(const Planning& planning) {
  // The estimates of grouped subqueries are the poorer ones.
  constexpr double required_lead = 2;
  FallbackKey fallback_key = fallback_key_of(planning);
  if (const std::optional<NativePlan> kept = kept_fallback(planning, fallback_key)) return *kept;
  // It shares nodes with the query, which planning spoils.
  fallback_key.shape = {copy_node(fallback_key.shape.query),
                        copy_node(fallback_key.shape.constants)};
  NativePlan plain = plan_and_assess(planning, plan_once);
  plain.fallback_key = fallback_key;
  const Offload elimination = elimination_setting();
  if (elimination == Offload::off || offload_setting() == Offload::off ||
      (elimination == Offload::by_cost && !has_exploding_join(*plain.statement)) ||
      !has_extension() || involves_other_extension(*plain.statement)) {
    return plain;
  }
  Planning rewritten = planning;
  rewritten.query = with_joins_eliminated(plain.untouched.query);
  if (rewritten.query == nullptr) return plain;
  NativePlan eliminated = plan_and_assess(rewritten, plan_again);
  eliminated.eliminates_joins = true;
  const bool is_cheaper = required_lead * eliminated.estimate.native_ms < plain.estimate.native_ms;
  return is_cheaper || elimination == Offload::always ? eliminated : plain;
}

OffloadedStatement offload(const NativePlan& native, Extent extent, Findings& findings) {
  Request request{device_planning_for(native, extent, findings), native.estimate};
  Estimate& common = request.common;
  if (extent != Extent::forced) {
    common.all_rows = native_floor(*native.statement, Demand::all_rows);
    common.first_row = native_floor(*native.statement, Demand::first_row);
  }
  common.is_volatile = contain_volatile_functions(as<Node>(native.untouched.query));
  common.is_mixed = extent == Extent::mixed;
  if (common.is_mixed || native.statement->commandType != CMD_SELECT)
    return plan_for_device(native, &request);
  return kept_or_planned(native, kind_of(request.device_planning), common, plan_for_device,
                         &request);
}

}  // namespace pg_gpu::postgres
