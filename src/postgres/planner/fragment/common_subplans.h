#pragma once

#include <vector>

#include "plan/fragment.h"
#include "postgres/planner/expressions/expressions.h"

namespace pg_gpu::postgres {

// Where a numbered fragment has the same aggregate twice, as when a query repeats a subquery or a
// view, the parents of the second read the first. Returns for each operator the one that yields
// its rows, which is itself unless it no longer runs.
std::vector<plan::OperatorId> share_common_aggregates(plan::Fragment& fragment,
                                                      const Requirements& requirements);

}  // namespace pg_gpu::postgres
