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

}  // namespace pg_gpu::postgres
