#pragma once

// Cheap tests that spare most statements the device planning.

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// Of this database.
bool has_extension();

// False for INSERT ... VALUES, however long, and for queries of the catalogs alone.
bool may_read_user_table(const Query& query);
inline constexpr const char* reads_no_table =
    "it reads no table, or only catalogs, samples and foreign tables";

// Both say why a statement stays native; null if it need not.

// Before any planning: whether the query is worth copying.
const char* objection_to_query(const Query& query);
// After the native planning.
const char* objection_to_plan(Query* query, const PlannedStmt& native, int cursor_options);

}  // namespace pg_gpu::postgres
