#pragma once

#include "postgres/planner/paths/paths.h"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace pg_gpu::postgres {

// Gives a scan or a join the rows that an earlier run found. False if none did.
bool correct_estimate(const DevicePlanning& planning, const PlannerInfo& root, RelOptInfo* rel);

// Raises a join's rows where PostgreSQL is known to expect far too few. On its estimate, a join
// that belongs on the device would go to a native nested loop, or build its table of the larger
// side.
void raise_join_estimate(RelOptInfo* joined, const RelOptInfo& outer, const RelOptInfo& inner,
                         JoinType type, const JoinPathExtraData& extra);

// As estimate_num_groups, which takes a time's day or month to have as many values as the time.
double estimate_groups(PlannerInfo* root, List* keys, double rows);

}  // namespace pg_gpu::postgres
