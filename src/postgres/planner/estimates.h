#pragma once

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace pg_gpu::postgres {

// Raises a join's rows where PostgreSQL is known to expect far too few. On its estimate, a join
// that belongs on the device would go to a native nested loop, or build its table of the larger
// side.
void raise_join_estimate(RelOptInfo* joined, const RelOptInfo& outer, const RelOptInfo& inner,
                         JoinType type, const JoinPathExtraData& extra);

}  // namespace pg_gpu::postgres
