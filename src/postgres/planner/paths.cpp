#include "postgres/planner/paths.h"

#include "postgres/common/nodes.h"

extern "C" {
#include "optimizer/pathnode.h"
}

namespace pg_gpu::postgres {

const DevicePath* device_path_of(const RelOptInfo& rel) {
  const auto* device = static_cast<const DevicePath*>(rel.fdw_private);
  return rel.fdwroutine == nullptr ? device : nullptr;
}

void keep_device_path(RelOptInfo* rel, const DevicePath& candidate) {
  const DevicePath* best = device_path_of(*rel);
  if (best != nullptr && best->path->total_cost <= candidate.path->total_cost) return;
  auto* kept = as<DevicePath>(palloc(sizeof(DevicePath)));
  *kept = candidate;
  rel->fdw_private = kept;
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
Cost correlation_cost(const Shaping& shaping, double values, double rows_each) {
  return shaping.price(cost::keyless_join(values, 3 * rows_each, values * rows_each, 1));
}

}  // namespace pg_gpu::postgres
