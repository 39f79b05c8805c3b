#include "postgres/costs/true_rows.h"

#include <algorithm>

#include "postgres/common/nodes.h"
#include "postgres/common/signature.h"

extern "C" {
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
}

namespace pg_gpu::postgres {
namespace {

// A new estimate may bring a new plan, and so new kernels: that pays only for a gross mistake.
constexpr double gross_factor = 10;
constexpr double few_rows = 1000;

// Keys are added up, so that order does not matter.
using Key = std::optional<std::uint64_t>;

bool varies_between_runs(Node* condition) {
  return any_node(condition, [](Node* node) { return IsA(node, Param) || IsA(node, SubPlan); });
}

Key scan_key(Oid table, const List* conditions) {
  std::uint64_t sum = 0;
  for (Node* condition : ListOf<Node>(conditions)) {
    if (varies_between_runs(condition)) return std::nullopt;
    sum += Signature().add_with_constants(condition).value();
  }
  return Signature().add(table).add(sum).value();
}

// A plan that is to be kept is made with parameters in place of this statement's constants.
List* conditions_of(const PlannerInfo& root, const RelOptInfo& table) {
  List* conditions = NIL;
  for (const RestrictInfo* each : ListOf<RestrictInfo>(table.baserestrictinfo)) {
    Node* condition = as<Node>(each->clause);
    if (varies_between_runs(condition))
      condition = estimate_expression_value(const_cast<PlannerInfo*>(&root), condition);
    conditions = lappend(conditions, condition);
  }
  return conditions;
}

Key key_of(const PlannedStmt& device_plan, Plan* node) {
  if (IsA(node, SeqScan)) {
    return scan_key(rt_fetch(as<Scan>(node)->scanrelid, device_plan.rtable)->relid, node->qual);
  }
  if (IsA(node, Hash) || IsA(node, Material)) return key_of(device_plan, outerPlan(node));
  if (!IsA(node, HashJoin) && !IsA(node, NestLoop)) return std::nullopt;
  const Key outer = key_of(device_plan, outerPlan(node));
  const Key inner = key_of(device_plan, innerPlan(node));
  return outer && inner ? Key(*outer + *inner) : std::nullopt;
}

}  // namespace

void learn_rows(StatementKey statement, const PlannedStmt& device_plan, Plan* node, double rows) {
  if (node == nullptr) return;
  const auto [fewer, more] = std::minmax(rows, node->plan_rows);
  if (more < few_rows || more < gross_factor * fewer) return;
  const Key key = key_of(device_plan, node);
  if (!key) return;
  remember_correction(*key + statement, rows);
  const LockedRecord record(statement);
  if (record->corrections != UINT16_MAX) ++record->corrections;
}

std::optional<double> true_rows_of(StatementKey statement, const PlannerInfo& root,
                                   const RelOptInfo& rel) {
  std::uint64_t sum = 0;
  for (int i = bms_next_member(rel.relids, -1); i >= 0; i = bms_next_member(rel.relids, i)) {
    const RangeTblEntry& entry = *root.simple_rte_array[i];
    if (entry.rtekind == RTE_JOIN) continue;
    if (entry.rtekind != RTE_RELATION || entry.inh) return std::nullopt;
    const Key key = scan_key(entry.relid, conditions_of(root, *root.simple_rel_array[i]));
    if (!key) return std::nullopt;
    sum += *key;
  }
  return recall_correction(sum + statement);
}

}  // namespace pg_gpu::postgres
