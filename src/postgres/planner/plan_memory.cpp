#include "postgres/planner/plan_memory.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"

extern "C" {
#include "access/table.h"
#include "catalog/pg_class_d.h"
#include "partitioning/partdesc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr std::size_t most_bytes = std::size_t{16} << 20;

std::unordered_set<Oid> watched;
MemoryContext memory = nullptr;
bool is_outdated = false;
std::uint64_t invalidations = 0;
std::uint64_t resets = 0;

void on_relation_change(Datum /*argument*/, Oid relation) {
  ++invalidations;
  is_outdated = is_outdated || !OidIsValid(relation) || watched.contains(relation);
}

void on_catalog_change(Datum argument, CatalogCache /*cache*/, uint32 /*hash*/) {
  on_relation_change(argument, InvalidOid);
}

}  // namespace

std::uint64_t tidy_plan_memory() {
  if (memory == nullptr) {
    memory = AllocSetContextCreate(TopMemoryContext, "pg_gpu kept plans", ALLOCSET_SMALL_MINSIZE,
                                   ALLOCSET_SMALL_INITSIZE, most_bytes / 64);
    CacheRegisterRelcacheCallback(on_relation_change, 0);
    // A folded call is not checked again for the right to make it.
    for (const CatalogCache cache : {OPEROID, AMOPOPID, COLLOID, PROCOID, AUTHOID, AUTHMEMROLEMEM})
      CacheRegisterSyscacheCallback(cache, on_catalog_change, 0);
  }
  if (std::exchange(is_outdated, false) || MemoryContextMemAllocated(memory, false) >= most_bytes) {
    ++resets;
    watched.clear();
    MemoryContextReset(memory);
  }
  return resets;
}

std::uint64_t invalidations_so_far() { return invalidations; }

// Users' functions and policies depend on more than relations do, and whether a partition that is
// being detached still counts depends on the snapshot.
bool depends_on_relations_alone(const PlannedStmt& plan) {
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(plan.rtable)) {
    if (entry->relkind != RELKIND_PARTITIONED_TABLE) continue;
    Relation table = table_open(entry->relid, NoLock);
    const bool is_detaching = RelationGetPartitionDesc(table, false)->detached_exist;
    table_close(table, NoLock);
    if (is_detaching) return false;
  }
  return plan.invalItems == NIL && !plan.dependsOnRole && !plan.transientPlan;
}

// A feed would run a part of the plan with parameters.
bool may_keep(const FragmentPlan& fragment) {
  const auto is_table = [](const PlannedInput& input) { return OidIsValid(input.table); };
  return fragment.is_whole() && fragment.awaited.empty() &&
         depends_on_relations_alone(*fragment.device_plan) && !fragment.estimate.hides_rows &&
         !fragment.estimate.is_volatile && std::ranges::all_of(fragment.inputs, is_table);
}

void drop_plans_on_change_of(const List* relations) {
  called_by_postgres([&] {
    for (int i = 0; i < list_length(relations); ++i) watched.insert(list_nth_oid(relations, i));
  });
}

void* copy_to_plan_memory(const void* node) {
  MemoryContext caller_memory = MemoryContextSwitchTo(memory);
  void* copy = copyObjectImpl(node);
  MemoryContextSwitchTo(caller_memory);
  return copy;
}

}  // namespace pg_gpu::postgres
