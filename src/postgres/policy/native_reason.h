#pragma once

// A plan carries the reason why it is native, or partly so. EXPLAIN shows that, and each of its
// runs is counted under it.

#include <optional>

#include "postgres/common/postgres.h"
#include "postgres/costs/records.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// Returns the statement. Raises errors.
PlannedStmt* with_native_reason(PlannedStmt* statement, const char* reason,
                                NativeCause cause = NativeCause::other);
std::optional<NativeNote> native_reason_of(const PlannedStmt& statement);

}  // namespace pg_gpu::postgres
