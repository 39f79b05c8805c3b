// A plan claims to depend on a function with some hash value, and is invalidated by announcing, in
// this backend alone, that the function has changed.

#include "postgres/policy/replanning.h"

#include "postgres/common/nodes.h"

extern "C" {
#include "utils/inval.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

// Zero would stand for all functions.
uint32 hash_value_of(StatementKey key) { return static_cast<uint32>(key) | 1; }

}  // namespace

void depend_on_record(PlannedStmt* statement, StatementKey key) {
  PlanInvalItem* dependency = makeNode(PlanInvalItem);
  dependency->cacheId = PROCOID;
  dependency->hashValue = hash_value_of(key);
  statement->invalItems = lappend(statement->invalItems, dependency);
}

bool depends_on_record(const PlannedStmt& statement, StatementKey key) {
  if (statement.invalItems == NIL) return false;
  const auto* last = as<PlanInvalItem>(llast(statement.invalItems));
  return last->cacheId == PROCOID && last->hashValue == hash_value_of(key);
}

void discard_plans_of(StatementKey key) { CallSyscacheCallbacks(PROCOID, hash_value_of(key)); }

}  // namespace pg_gpu::postgres
