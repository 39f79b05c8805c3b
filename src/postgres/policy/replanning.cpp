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

constexpr StatementKey provisional = 0x67707521;

// Zero would stand for all functions.
uint32 hash_value_of(StatementKey key) { return static_cast<uint32>(key) | 1; }

}  // namespace

void depend_on_record(PlannedStmt* statement, StatementKey key) {
  PlanInvalItem* dependency = makeNode(PlanInvalItem);
  dependency->cacheId = PROCOID;
  dependency->hashValue = hash_value_of(key);
  statement->invalItems = lappend(statement->invalItems, dependency);
}

void discard_plans_of(StatementKey key) { CallSyscacheCallbacks(PROCOID, hash_value_of(key)); }

void mark_provisional(PlannedStmt* native) { depend_on_record(native, provisional); }

void discard_if_provisional(const PlannedStmt& statement) {
  if (statement.invalItems == NIL) return;
  const auto* last = as<PlanInvalItem>(llast(statement.invalItems));
  if (last->cacheId == PROCOID && last->hashValue == hash_value_of(provisional)) {
    discard_plans_of(provisional);
  }
}

}  // namespace pg_gpu::postgres
