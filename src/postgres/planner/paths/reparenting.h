#pragma once

// For windows, grouping sets, DISTINCT ON and set operations, PostgreSQL's own paths have all the
// structure that the translator and a fallback need. So they are copied, onto the device's rows.

#include "postgres/planner/paths/paths.h"

namespace pg_gpu::postgres {

// The cheapest copy of a path of `output`, with `device` in the place of `input`'s path; no path if
// there is none. A set operation has no `input`, but subqueries.
DevicePath reparent(const DevicePlanning& planning, PlannerInfo* root, const RelOptInfo& output,
                    const RelOptInfo* input, const DevicePath& device);

}  // namespace pg_gpu::postgres
