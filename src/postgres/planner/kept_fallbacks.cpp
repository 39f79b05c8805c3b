#include "postgres/planner/kept_fallbacks.h"

#include <algorithm>
#include <chrono>
#include <string_view>
#include <unordered_map>

#include "postgres/common/guard.h"
#include "postgres/common/settings.h"
#include "postgres/common/signature.h"
#include "postgres/common/subtransaction.h"
#include "postgres/costs/native_work.h"
#include "postgres/costs/records.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/join_orders.h"
#include "postgres/planner/plan_memory.h"
#include "postgres/planner/selectivities.h"
#include "postgres/policy/forecast.h"

extern "C" {
#include "access/xact.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/guc_tables.h"
}

namespace pg_gpu::postgres {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t most_statements = 2048;
// Each takes one more planning, which constants that never select alike would not repay.
constexpr int most_plans_of_a_statement = 16;

struct Fallback {
  Clock::time_point made_at;
  const Query* shape = nullptr;  // These two lie in the plans' memory. Null if it was no good.
  const PlannedStmt* statement = nullptr;
  Estimate estimate = {};
  cost::Work work = {};
  RowsRead rows_read = RowsRead::all;
};

std::unordered_map<std::uint64_t, int> plans_made;  // By outline, of what has been offloaded whole.
std::unordered_map<std::uint64_t, Fallback> fallbacks;
std::uint64_t generation = 0;

void tidy() {
  const std::uint64_t current = tidy_plan_memory();
  if (std::exchange(generation, current) == current && plans_made.size() < most_statements) return;
  plans_made.clear();
  fallbacks.clear();
}

// Those that EXPLAIN (SETTINGS) would show.
std::uint64_t planner_settings() {
  std::uint64_t all = 0;
  int count = 0;
  config_generic** changed = get_explain_guc_options(&count);
  for (int i = 0; i < count; ++i) {
    const std::hash<std::string_view> hash;
    const char* name = changed[i]->name;
    all += Signature().add(hash(name)).add(hash(GetConfigOption(name, false, false))).value();
  }
  return all;
}

// As the planner would have.
void lock_children(const PlannedStmt& statement) {
  for (const AppendRelInfo* child : ListOf<AppendRelInfo>(statement.appendRelations)) {
    const RangeTblEntry* entry = rt_fetch(child->child_relid, statement.rtable);
    if (OidIsValid(child->parent_reloid)) LockRelationOid(entry->relid, entry->rellockmode);
  }
}

// With parameters, the planner cannot use a partial index, nor one for a pattern's prefix.
bool is_as_good(const PlannedStmt& general, const NativePlan& own) {
  constexpr double greatest_ratio = 1.1;
  const auto [less, more] =
      std::minmax(general.planTree->total_cost, own.statement->planTree->total_cost);
  return more <= greatest_ratio * less && native_work_of(general).rows_read == own.rows_read;
}

PlannedStmt* plan_with_parameters(const NativePlan& native, PlanNatively plan) {
  const Shape& shape = native.fallback_key.shape;
  const Planning planning{copy_node(shape.query), native.untouched.text, native.untouched.options,
                          as_estimates(shape.constants)};
  PlannedStmt* planned = nullptr;
  const auto work = [&] { planned = call_postgres([&] { return plan(planning); }); };
  return called_by_postgres([&] { return attempt(work); }) ? planned : nullptr;
}

}  // namespace

FallbackKey fallback_key_of(const Planning& planning) {
  if (plans_made.empty() || planning.query->commandType != CMD_SELECT || IsInParallelMode() ||
      !plans_made.contains(outline_of(planning.query, false).value())) {
    return {};
  }
  const Shape shape = shape_of(planning);
  const auto selectivities = shape.query != nullptr ? rough_selectivities(shape) : std::nullopt;
  if (!selectivities) return {};
  Signature key;
  key.add(outline_of(shape.query, true).value()).add(*selectivities).add(planner_settings());
  key.add(planning.options).add(GetUserId()).add(static_cast<int>(elimination_setting()));
  return {shape, key.value()};
}

std::optional<NativePlan> kept_fallback(const Planning& planning, const FallbackKey& fallback_key) {
  if (fallback_key.shape.query == nullptr) return std::nullopt;
  tidy();
  const auto found = fallbacks.find(fallback_key.hash);
  if (found == fallbacks.end()) return std::nullopt;
  const Fallback& kept = found->second;
  if (Clock::now() > kept.made_at + life_of_a_plan) {
    fallbacks.erase(found);
    plans_made.erase(outline_of(planning.query, false).value());
    return std::nullopt;
  }
  if (!equal(kept.shape, fallback_key.shape.query)) return std::nullopt;

  NativePlan native{planning, copy_node(kept.statement), kept.estimate, kept.rows_read,
                    {},       now_in_seconds()};
  native.estimate.native_ms = modelled_ms(kept.estimate.shape_key, cost::Place::native, kept.work);
  native.statement->queryId = planning.query->queryId;
  native.statement->stmt_location = planning.query->stmt_location;
  native.statement->stmt_len = planning.query->stmt_len;
  native.fallback_key = fallback_key;
  native.is_kept = true;
  // Whoever held a lock may have changed that table.
  lock_children(*native.statement);
  return tidy_plan_memory() == generation ? std::optional(native) : std::nullopt;
}

void keep_fallback(const NativePlan& native, const PlannedStmt& chosen, PlanNatively plan) {
  if (native.eliminates_joins || !is_fragment_root(chosen.planTree) ||
      !may_keep(unpack_fragment(as<CustomScan>(chosen.planTree)->custom_private))) {
    return;
  }
  tidy();
  const std::uint64_t outline = outline_of(native.untouched.query, false).value();
  int& made = *called_by_postgres([&] { return &plans_made[outline]; });
  const auto& [shape, key] = native.fallback_key;
  if (shape.query == nullptr || fallbacks.contains(key) || made == most_plans_of_a_statement)
    return;
  ++made;

  const std::uint64_t earlier_invalidations = invalidations_so_far();
  const PlannedStmt* general = plan_with_parameters(native, plan);
  Fallback fallback{Clock::now()};
  if (general != nullptr && depends_on_relations_alone(*general) && is_as_good(*general, native)) {
    fallback.work = native_work_of(*general).work;
    if (invalidations_so_far() != earlier_invalidations) return;
    tidy();
    drop_plans_on_change_of(general->relationOids);
    fallback.shape = as<Query>(copy_to_plan_memory(shape.query));
    fallback.statement = as<PlannedStmt>(copy_to_plan_memory(general));
    fallback.estimate = native.estimate;
    fallback.rows_read = native.rows_read;
  }
  called_by_postgres([&, own_key = key] { fallbacks[own_key] = fallback; });
}

void forget_fallback(const NativePlan& native) { fallbacks.erase(native.fallback_key.hash); }

}  // namespace pg_gpu::postgres
