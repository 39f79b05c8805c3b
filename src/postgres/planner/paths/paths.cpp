#include "postgres/planner/paths/paths.h"

#include <unordered_map>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"

extern "C" {
#include "optimizer/pathnode.h"
#include "utils/memutils.h"
}

namespace pg_gpu::postgres {

namespace {

struct KeptPath {
  DevicePath device;
  MemoryContextCallback forget;
};

// A RelOptInfo has no field for us. An entry lies in its relation's memory and goes with it, which
// for a join of the genetic optimiser is after each trial.
std::unordered_map<const RelOptInfo*, KeptPath*> kept_paths;

KeptPath* add_entry(RelOptInfo* rel) {
  MemoryContext memory = GetMemoryChunkContext(rel);
  auto* kept = as<KeptPath>(MemoryContextAllocZero(memory, sizeof(KeptPath)));
  kept->forget.func = [](void* gone) { kept_paths.erase(as<RelOptInfo>(gone)); };
  kept->forget.arg = rel;
  MemoryContextRegisterResetCallback(memory, &kept->forget);
  called_by_postgres([&] { kept_paths[rel] = kept; });
  return kept;
}

}  // namespace

const DevicePath* device_path_of(const RelOptInfo& rel) {
  const auto found = kept_paths.find(&rel);
  return found != kept_paths.end() ? &found->second->device : nullptr;
}

void keep_device_path(RelOptInfo* rel, const DevicePath& candidate) {
  const auto found = kept_paths.find(rel);
  if (found == kept_paths.end()) {
    add_entry(rel)->device = candidate;
  } else if (candidate.path->total_cost < found->second->device.path->total_cost) {
    found->second->device = candidate;
  }
}

void set_device_cost(Path* path, Cost cost) {
  path->startup_cost = cost;
  path->total_cost = cost;
  path->parallel_safe = false;
#if PG_VERSION_NUM >= 180000
  path->disabled_nodes = 0;
#endif
}

Path* projected(PlannerInfo* root, Path* path, PathTarget* target) {
  Path* projection = &create_projection_path(root, path->parent, path, target)->path;
  set_device_cost(projection, path->total_cost);
  return projection;
}

// Some of the pairs that are tried fail an inequality, of which PostgreSQL expects a third to pass.
Cost correlation_cost(const DevicePlanning& planning, double values, double rows_each) {
  return planning.price(cost::keyless_join(values, 3 * rows_each, values * rows_each, 1));
}

}  // namespace pg_gpu::postgres
