#pragma once

// Feeds the rows that a device has counted or sampled back into the device planning. A scan is
// known by its table and conditions, and a join by its statement and its scans.

#include <cstdint>

#include "postgres/common/postgres.h"
#include "postgres/costs/records.h"

extern "C" {
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// If the node of the device plan is such a scan or join, and its estimate was far off.
void learn_rows(StatementKey statement, const PlannedStmt& device_plan, Plan* node, double rows);

// Nothing unless they are remembered.
std::optional<double> true_rows_of(StatementKey statement, const PlannerInfo& root,
                                   const RelOptInfo& rel);

}  // namespace pg_gpu::postgres
