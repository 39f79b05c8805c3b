#pragma once

// Other forms of a query, with the same rows, of which a device can take more. They are only for
// the device planning. Both raise errors, and leave their argument as it is.

#include "postgres/common/nodes.h"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace pg_gpu::postgres {

// With `x IN (SELECT ...)` for `x = ANY (ARRAY(SELECT ...))`, which is a join and needs no array.
Query* with_arrays_as_subqueries(Query* query);

// With OFFSET 0 in its LATERAL subqueries, so that PostgreSQL does not pull them up.
Query* with_laterals_kept(const Query* query);

}  // namespace pg_gpu::postgres
