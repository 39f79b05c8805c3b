#pragma once

// Bucket elimination for aggregates over inner joins. The result is a query of nested joins and
// aggregates, which is then planned like any other. So its native plan, which stands in for a cold
// or failing device and raises the errors, does not build the join either.

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// Whether some join is expected to have far more rows than all the tables together.
bool has_exploding_join(const PlannedStmt& statement);

// A copy with each level rewritten that can be. Null if none can.
Query* with_joins_eliminated(const Query* query);

}  // namespace pg_gpu::postgres
