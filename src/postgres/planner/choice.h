#pragma once

// `auto`'s choice between the two plans of a statement.

#include "postgres/planner/statement.h"

extern "C" {
#include "nodes/params.h"
}

namespace pg_gpu::postgres {

// Whether the shape plan is clearly cheaper, were all columns cached and all kernels compiled.
bool would_gain(const PlannedStmt& native, const PlannedStmt& shape);

// Whether it would gain right now. If its columns are what it lacks, has them cached in the
// background. Throws PostgresError.
bool is_ready(const OffloadedStatement& offloaded, ParamListInfo parameters);

// Has a prepared statement planned anew after each execution of this plan, which was chosen for
// reasons that will pass.
void mark_provisional(PlannedStmt* native);
void discard_if_provisional(const PlannedStmt& statement);

}  // namespace pg_gpu::postgres
