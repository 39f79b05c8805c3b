#include <utility>

#include "postgres/common/trees.h"
#include "postgres/planner/translate/postponing.h"

extern "C" {}

namespace pg_gpu::postgres {
namespace {

constexpr double most_kept_share = 0.25;

bool is_correlated_subquery(Node* node) {
  return IsA(node, SubPlan) && as<SubPlan>(node)->parParam != NIL;
}

void postpone_from(Plan* side, Plan& join) {
  if (IsA(side, Hash) || IsA(side, Material)) side = outerPlan(side);
  if (!IsA(side, SeqScan) || side->initPlan != NIL ||
      join.plan_rows > most_kept_share * side->plan_rows ||
      !contains(side->qual, is_correlated_subquery)) {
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

void postpone_subqueries(Join& join) {
  if (join.jointype == JOIN_INNER) postpone_from(innerPlan(&join), join.plan);
  if (join.jointype == JOIN_INNER || join.jointype == JOIN_SEMI) {
    postpone_from(outerPlan(&join), join.plan);
  }
}

}  // namespace pg_gpu::postgres
