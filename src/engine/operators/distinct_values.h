#pragma once

// For work that is done once for each distinct value, and then joined back to the rows.

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// Runs the flow. The table has a column for each key.
Table distinct_values(Context& context, const std::vector<plan::Expression>& keys, Flow flow,
                      double estimated_values);

// `table` has a column for each key, and then further ones. Adds those to the flow, from the row
// with the same keys, or else as NULLs. The flow keeps its rows and their order.
void look_up(Context& context, Flow& flow, const std::vector<plan::Expression>& keys, Table table);

}  // namespace pg_gpu::engine
