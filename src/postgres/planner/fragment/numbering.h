#pragma once

#include <vector>

#include "plan/fragment.h"
#include "postgres/plan_nodes/fragment_plan.h"
#include "postgres/planner/expressions/expressions.h"

namespace pg_gpu::postgres {

// Gives each input just the columns that its scans use, and turns every ColumnId in the fragment
// into a position among its operator's input columns. Returns the inputs' columns.
std::vector<PlannedColumn> number_columns(plan::Fragment& fragment,
                                          const std::vector<Source>& sources);

}  // namespace pg_gpu::postgres
