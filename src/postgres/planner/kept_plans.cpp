#include "postgres/planner/kept_plans.h"

#include <chrono>
#include <unordered_map>
#include <utility>

#include "postgres/common/guard.h"
#include "postgres/common/signature.h"
#include "postgres/common/subtransaction.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/join_orders.h"
#include "postgres/planner/plan_memory.h"
#include "postgres/planner/shape.h"
#include "postgres/planner/statement.h"

extern "C" {
#include "access/xact.h"
#include "miscadmin.h"
}

namespace pg_gpu::postgres {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t most_statements = 2048;
// After so many plannings in vain, a statement is only ever planned with its constants.
constexpr int most_misses = 2;

struct Statement {
  std::uint64_t fingerprint = 0;
  Clock::time_point seen_at;
  int misses = 0;
  const Query* shape = nullptr;  // These two lie in the plans' memory.
  const CustomScan* fragment_root = nullptr;
};

std::unordered_map<std::uint64_t, Statement> statements;
std::uint64_t generation = 0;

void tidy() {
  const std::uint64_t current = tidy_plan_memory();
  if (std::exchange(generation, current) != current || statements.size() >= most_statements)
    statements.clear();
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

// With what the backend computes from the result, since an error there has no fallback.
std::uint64_t fingerprint_of(const OffloadedStatement& planned) {
  if (!planned.is_whole() || !may_keep(planned.fragment(0))) return 0;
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
  drop_plans_on_change_of(unpack_fragment(root.custom_private).device_plan->relationOids);
  CustomScan bare = root;  // Without the native plan.
  bare.scan.plan = {};
  bare.scan.plan.type = T_CustomScan;
  bare.custom_scan_tlist = NIL;
  statement.shape = as<Query>(copy_to_plan_memory(shape.query));
  statement.fragment_root = as<CustomScan>(copy_to_plan_memory(&bare));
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
  const std::uint64_t earlier_invalidations = invalidations_so_far();
  const Shape shape = native.fallback_key.shape.query != nullptr ? native.fallback_key.shape
                                                                 : shape_of(native.untouched);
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
      if (invalidations_so_far() == earlier_invalidations) keep(key, statement, shape, root);
      return with_constants(native, root, shape, common);
    }
  }
  const OffloadedStatement planned = plan(native, context);
  note(key, {fingerprint_of(planned), statement.seen_at, statement.misses + 1});
  return planned;
}

}  // namespace pg_gpu::postgres
