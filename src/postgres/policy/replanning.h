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
void discard_plans_of(StatementKey key);

// The plan was chosen for reasons that will pass, and lasts for one execution.
void mark_provisional(PlannedStmt* native);
void discard_if_provisional(const PlannedStmt& statement);

}  // namespace pg_gpu::postgres
