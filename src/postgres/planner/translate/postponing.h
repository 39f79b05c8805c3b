#pragma once

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// A correlated subquery costs by the outer row, and PostgreSQL tests it as early as it can. If the
// join keeps few rows of a scan beneath it, this moves such conditions from the scan to the join.
// Their Vars still name the table, so the plan can be translated and explained, but no longer run.
// Throws PostgresError.
void postpone_subqueries(Join& join);

}  // namespace pg_gpu::postgres
