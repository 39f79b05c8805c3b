#pragma once

// Totals for each row of one table, from its many rows in another, as in a customer's number of
// orders. A left join would build a table of all the orders. Instead they are first grouped by the
// join's keys, and only those groups are joined (eager aggregation: Yan and Larson, 1995).

#include <vector>

#include "engine/exec/context.h"
#include "engine/exec/needs.h"

namespace pg_gpu::engine {

// Whether the aggregate's child is such a join, and that pays.
bool is_group_join(const plan::Fragment& fragment, const std::vector<Need>& needs,
                   const plan::Aggregate& step);

Flow group_join(Context& context, plan::Aggregate step, plan::Join pairs, Flow left, Flow right,
                double estimated_groups);

}  // namespace pg_gpu::engine
