#pragma once

// Estimates say what a plan takes for typical constants. This says what it takes for the luckiest,
// by counting only the scans that it is sure to run to their end.

#include <cstdint>

#include "postgres/common/postgres.h"
#include "postgres/plan_nodes/estimate.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

enum class Demand : std::uint8_t { first_row, all_rows };

NativeFloor native_floor(const PlannedStmt& statement, Demand demand);

// Whether the plan may be done before a recursion of its is, which could then be endless.
bool may_stop_recursion(const PlannedStmt& statement, Demand demand);

}  // namespace pg_gpu::postgres
