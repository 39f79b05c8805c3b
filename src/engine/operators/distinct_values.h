#pragma once

// For work that is done once for each distinct value, and then joined back to the rows.

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// Runs the flow. The table has a column for each key.
Table distinct_values(Context& context, const std::vector<plan::Expression>& keys, Flow flow,
                      double estimated_values);

// The rows that a call of the backend gets.
struct DistinctArguments {
  std::vector<plan::Expression> keys;  // Equal in just the rows that no function could tell apart.
  Table table;                         // With a column for each key,
  Table arguments;                     // and those of the arguments alone.
};
DistinctArguments distinct_arguments(Context& context,
                                     const std::vector<plan::Expression>& arguments, Flow flow);

// `table` has a column for each key, and then further ones. Adds those to the flow, from the row
// with the same keys, or else as NULLs. The flow keeps its rows and their order.
void look_up(Context& context, Flow& flow, const std::vector<plan::Expression>& keys, Table table);

}  // namespace pg_gpu::engine
