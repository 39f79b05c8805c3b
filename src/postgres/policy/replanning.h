#pragma once

// Keeps a prepared statement from clinging to a choice.

#include "postgres/common/postgres.h"
#include "postgres/costs/records.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// The plan lasts until this backend calls `discard_plans_of` with the key.
void depend_on_record(PlannedStmt* statement, StatementKey key);
bool depends_on_record(const PlannedStmt& statement, StatementKey key);
void discard_plans_of(StatementKey key);
// What `depend_on_record` has left of its key, or 0.
std::uint32_t last_dependency(const PlannedStmt& statement);

// Its statement was expected to be slow enough for a device, so even its quick runs are news.
// This comes before `depend_on_record`.
void mark_as_weighed(PlannedStmt* statement);
bool was_weighed(const PlannedStmt& statement);

}  // namespace pg_gpu::postgres
