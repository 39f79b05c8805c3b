#include <utility>

#include "postgres/common/trees.h"
#include "postgres/planner/postponing.h"

extern "C" {
#include "utils/rls.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr double most_kept_share = 0.25;

bool is_correlated_subquery(Node* node) {
  return IsA(node, SubPlan) && as<SubPlan>(node)->parParam != NIL;
}

// Then a condition may be there to keep rows from the join's own.
bool hides_rows(const PlannedStmt& shape) {
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(shape.rtable)) {
    if (entry->security_barrier) return true;
    if (entry->rtekind != RTE_RELATION) continue;
    if (call_postgres([&] { return check_enable_rls(entry->relid, InvalidOid, true); }) != RLS_NONE)
      return true;
  }
  return false;
}

void postpone_from(const PlannedStmt& shape, Plan* side, Plan& join) {
  if (IsA(side, Hash) || IsA(side, Material)) side = outerPlan(side);
  if (!IsA(side, SeqScan) || side->initPlan != NIL ||
      join.plan_rows > most_kept_share * side->plan_rows ||
      !contains(side->qual, is_correlated_subquery) || hides_rows(shape)) {
    return;
  }
  // The conditions after it go along, since it may be what keeps them from failing.
  bool waits = false;
  for (Node* condition : ListOf<Node>(std::exchange(side->qual, NIL))) {
    waits = waits || contains(condition, is_correlated_subquery);
    push(waits ? join.qual : side->qual, condition);
  }
}

}  // namespace

void postpone_subqueries(const PlannedStmt& shape, Join& join) {
  if (join.jointype == JOIN_INNER) postpone_from(shape, innerPlan(&join), join.plan);
  if (join.jointype == JOIN_INNER || join.jointype == JOIN_SEMI) {
    postpone_from(shape, outerPlan(&join), join.plan);
  }
}

}  // namespace pg_gpu::postgres
