#pragma once

// Partitions that a statement's parameters, or stable functions such as now(), rule out. Each scan
// of a table has a test: a list of its input's number and, if it could ever be pruned, the
// partition's constraint and the scan's conditions on the partition key.

#include <vector>

#include "postgres/plan_nodes/fragment_plan.h"

namespace pg_gpu::postgres {

// For each input, whether it is a table in which no scan would find a row. Throws PostgresError.
std::vector<bool> pruned_inputs(const FragmentPlan& fragment, ParamListInfo parameters);

}  // namespace pg_gpu::postgres
