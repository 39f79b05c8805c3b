#pragma once

// A native plan carries the reason why it is one, so that each of its runs can be counted under it.

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// Returns the statement. Raises errors.
PlannedStmt* with_native_reason(PlannedStmt* statement, const char* reason);
// Null if it has none.
const char* native_reason_of(const PlannedStmt& statement);

}  // namespace pg_gpu::postgres
