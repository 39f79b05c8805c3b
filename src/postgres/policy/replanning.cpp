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

StatementKey key_of(Verdict verdict) { return 0x67707521 + 2 * static_cast<int>(verdict); }

// Zero would stand for all functions.
uint32 hash_value_of(StatementKey key) { return static_cast<uint32>(key) | 1; }

uint32 dependency(const PlannedStmt& statement, int from_the_end) {
  const int index = list_length(statement.invalItems) - from_the_end;
  return index >= 0 ? nth<PlanInvalItem>(statement.invalItems, index)->hashValue : 0;
}

}  // namespace

void depend_on_record(PlannedStmt* statement, StatementKey key) {
  PlanInvalItem* dependency = makeNode(PlanInvalItem);
  dependency->cacheId = PROCOID;
  dependency->hashValue = hash_value_of(key);
  statement->invalItems = lappend(statement->invalItems, dependency);
}

std::uint32_t last_dependency(const PlannedStmt& statement) { return dependency(statement, 1); }

bool depends_on_record(const PlannedStmt& statement, StatementKey key) {
  return last_dependency(statement) == hash_value_of(key);
}

void depend_on_record(PlannedStmt* statement, StatementKey key, Verdict verdict) {
  depend_on_record(statement, key_of(verdict));
  depend_on_record(statement, key);
}

bool is_marked(const PlannedStmt& statement, Verdict verdict) {
  return dependency(statement, 2) == hash_value_of(key_of(verdict));
}

void discard_plans_of(StatementKey key) { CallSyscacheCallbacks(PROCOID, hash_value_of(key)); }

}  // namespace pg_gpu::postgres
