#pragma once

// Grouping by a plain text reads and hashes it in every row. If such keys come from a join's table,
// the rows are first grouped by the number of their match, and only those groups by the texts. This
// is eager aggregation (Yan and Larson, 1995), with the join left where it is.

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// Where that pays, replaces both by the second step and its input. The aggregate is over slots.
void preaggregate(Context& context, plan::Aggregate& aggregate, Flow& input,
                  double estimated_groups);

}  // namespace pg_gpu::engine
