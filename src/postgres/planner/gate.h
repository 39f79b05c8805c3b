#pragma once

// Cheap tests that spare most statements the second planning.

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// Before any planning: whether the query is worth copying.
bool may_offload(const Query& query);

// After the native planning.
bool worth_shaping(Query* query, const PlannedStmt& native, int cursor_options);

// The options for the second planning.
int shaping_options(const PlannedStmt& native, int cursor_options);

}  // namespace pg_gpu::postgres
