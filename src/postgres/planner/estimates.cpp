#include "postgres/planner/estimates.h"

#include "postgres/common/nodes.h"
#include "postgres/planner/paths.h"

extern "C" {
#include "optimizer/optimizer.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr double least_anti_join_share = 0.1;

bool is_composite_key(const List* restrictions) {
  for (const RestrictInfo* info : ListOf<RestrictInfo>(restrictions)) {
    if (!info->can_join || info->mergeopfamilies == NIL) return false;
  }
  return list_length(restrictions) > 1;
}

double least_rows(const RelOptInfo& outer, const RelOptInfo& inner, JoinType type,
                  const JoinPathExtraData& extra) {
  if (type == JOIN_ANTI) return outer.rows * least_anti_join_share;
  // PostgreSQL takes the columns of a key for independent, unless a foreign key is declared.
  if (type == JOIN_INNER && extra.inner_unique && inner.tuples > 0 &&
      is_composite_key(extra.restrictlist)) {
    return outer.rows * inner.rows / inner.tuples;
  }
  return 0;
}

}  // namespace

void raise_join_estimate(RelOptInfo* joined, const RelOptInfo& outer, const RelOptInfo& inner,
                         JoinType type, const JoinPathExtraData& extra) {
  const double rows = clamp_row_est(least_rows(outer, inner, type, extra));
  if (rows <= joined->rows) return;
  joined->rows = rows;
  for (Path* path : ListOf<Path>(joined->pathlist)) {
    if (path->param_info == nullptr) path->rows = rows;
  }
  if (const DevicePath* device = device_path_of(*joined)) device->path->rows = rows;
}

}  // namespace pg_gpu::postgres
