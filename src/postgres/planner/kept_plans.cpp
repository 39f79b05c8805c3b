#include "postgres/planner/kept_plans.h"

#include <algorithm>
#include <chrono>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "postgres/common/guard.h"
#include "postgres/common/signature.h"
#include "postgres/common/subtransaction.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/join_orders.h"
#include "postgres/planner/shape.h"
#include "postgres/planner/statement.h"

extern "C" {
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t most_statements = 2048;
constexpr std::size_t most_bytes = std::size_t{8} << 20;
// After so many plannings in vain, a statement is only ever planned with its constants.
constexpr int most_misses = 2;

struct Statement {
  std::uint64_t fingerprint = 0;
  Clock::time_point seen_at;
  int misses = 0;
  const Query* shape = nullptr;  // These two lie in `memory`.
  const CustomScan* fragment_root = nullptr;
};

std::unordered_map<std::uint64_t, Statement> statements;
std::unordered_set<Oid> relations;  // On which the kept plans depend.
MemoryContext memory = nullptr;
bool is_outdated = false;
std::uint64_t invalidations = 0;

void on_relation_change(Datum /*argument*/, Oid relation) {
  ++invalidations;
  is_outdated = is_outdated || !OidIsValid(relation) || relations.contains(relation);
}

void on_catalog_change(Datum argument, int /*cache*/, uint32 /*hash*/) {
  on_relation_change(argument, InvalidOid);
}

void tidy() {
  if (memory == nullptr) {
    memory = AllocSetContextCreate(TopMemoryContext, "pg_gpu kept plans", ALLOCSET_SMALL_MINSIZE,
                                   ALLOCSET_SMALL_INITSIZE, most_bytes / 32);
    CacheRegisterRelcacheCallback(on_relation_change, 0);
    for (const int cache : {OPEROID, AMOPOPID, COLLOID})
      CacheRegisterSyscacheCallback(cache, on_catalog_change, 0);
  }
  if (!std::exchange(is_outdated, false) && statements.size() < most_statements &&
      MemoryContextMemAllocated(memory, false) < most_bytes) {
    return;
  }
  statements.clear();
  relations.clear();
  MemoryContextReset(memory);
}

void add_estimates(Signature& key, Plan* node) {
  if (node == nullptr) return;
  check_stack_depth();
  if (outerPlan(node) == nullptr) key.add(roughly(node->plan_rows));
  for_each_child(node, [&](Plan* child) { add_estimates(key, child); });
}

std::uint64_t key_of(const NativePlan& native, std::uint64_t kind) {
  Signature key;
  key.add(kind).add(native.estimate.shape_key).add(native.untouched.options).add(GetUserId());
  const List* tables = native.statement->relationOids;
  for (int i = 0; i < list_length(tables); ++i) key.add(list_nth_oid(tables, i));
  add_estimates(key, native.statement->planTree);
  for (Plan* subplan : ListOf<Plan>(native.statement->subplans)) add_estimates(key, subplan);
  return key.value();
}

// Constants choose among partitions. Users' functions and policies depend on more than relations
// do, and a feed would run a part of the plan with parameters.
bool may_keep(const OffloadedStatement& planned) {
  if (!planned.is_whole()) return false;
  const FragmentPlan fragment = planned.fragment(0);
  const PlannedStmt& plan = *fragment.device_plan;
  const auto is_plain_table = [](const PlannedInput& input) {
    return OidIsValid(input.table) && !get_rel_relispartition(input.table);
  };
  return plan.invalItems == NIL && !plan.dependsOnRole && !plan.transientPlan &&
         !fragment.estimate.hides_rows && !fragment.estimate.is_volatile &&
         std::ranges::all_of(fragment.inputs, is_plain_table);
}

// With what the backend computes from the result, since an error there has no fallback.
std::uint64_t fingerprint_of(const OffloadedStatement& planned) {
  if (!may_keep(planned)) return 0;
  const FragmentPlan fragment = planned.fragment(0);
  Signature all;
  all.add(fragment.estimate.fingerprint);
  any_node(fragment.finish, [&](Node* node) {
    all.add_node(node);
    return false;
  });
  return all.value();
}

// A constant may have guarded a CASE's arm, whose error folding it would have kept away.
OffloadedStatement plan_with_parameters(NativePlan native, const Shape& shape, PlanForDevice plan,
                                        void* context) {
  native.untouched.query = shape.query;
  native.untouched.parameters = as_estimates(shape.constants);
  OffloadedStatement planned;
  const auto work = [&] { planned = call_postgres([&] { return plan(native, context); }); };
  return called_by_postgres([&] { return attempt(work); }) ? planned : OffloadedStatement{};
}

void note(std::uint64_t key, const Statement& statement) {
  called_by_postgres([&] { statements[key] = statement; });
}

void keep(std::uint64_t key, Statement statement, const Shape& shape, const CustomScan& root) {
  const PlannedStmt& plan = *unpack_fragment(root.custom_private).device_plan;
  called_by_postgres([&] {
    for (int i = 0; i < list_length(plan.relationOids); ++i)
      relations.insert(list_nth_oid(plan.relationOids, i));
  });
  CustomScan bare = root;  // Without the native plan.
  bare.scan.plan = {};
  bare.scan.plan.type = T_CustomScan;
  bare.custom_scan_tlist = NIL;
  MemoryContext caller_memory = MemoryContextSwitchTo(memory);
  statement.shape = copy_node(shape.query);
  statement.fragment_root = copy_node(&bare);
  MemoryContextSwitchTo(caller_memory);
  note(key, statement);
}

// It takes `root` apart.
OffloadedStatement with_constants(const NativePlan& native, const CustomScan& root,
                                  const Shape& shape, Estimate common) {
  FragmentPlan fragment = unpack_fragment(root.custom_private);
  bind_constants(fragment, shape.constants);
  common.device_work = fragment.estimate.device_work;
  common.fingerprint = fragment.estimate.fingerprint;
  fragment.estimate = common;
  return offload_again(*native.statement, root, fragment);
}

}  // namespace

OffloadedStatement kept_or_planned(const NativePlan& native, std::uint64_t kind,
                                   const Estimate& common, PlanForDevice plan, void* context) {
  tidy();
  const std::uint64_t key = key_of(native, kind);
  const auto found = statements.find(key);
  if (found == statements.end() || Clock::now() > found->second.seen_at + life_of_a_plan) {
    const OffloadedStatement planned = plan(native, context);
    if (const std::uint64_t print = fingerprint_of(planned)) note(key, {print, Clock::now()});
    return planned;
  }
  if (found->second.misses == most_misses || IsInParallelMode()) return plan(native, context);

  // Whatever reads a catalog may drop all that is kept.
  const std::uint64_t earlier_invalidations = invalidations;
  const Shape shape = shape_of(native.untouched);
  tidy();
  if (!statements.contains(key)) return plan(native, context);
  Statement statement = statements[key];
  if (shape.query != nullptr && equal(statement.shape, shape.query)) {
    const OffloadedStatement again =
        with_constants(native, *copy_node(statement.fragment_root), shape, common);
    if (again.statement != nullptr) return again;
  }

  if (shape.query != nullptr && statement.shape == nullptr && statement.fingerprint != 0) {
    const OffloadedStatement planned = plan_with_parameters(native, shape, plan, context);
    if (fingerprint_of(planned) == statement.fingerprint) {
      const auto& root = *nth<CustomScan>(planned.fragment_roots, 0);
      if (invalidations == earlier_invalidations) keep(key, statement, shape, root);
      return with_constants(native, root, shape, common);
    }
  }
  const OffloadedStatement planned = plan(native, context);
  note(key, {fingerprint_of(planned), statement.seen_at, statement.misses + 1});
  return planned;
}

}  // namespace pg_gpu::postgres
