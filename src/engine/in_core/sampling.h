#pragma once

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// About how many rows a flow has, by running it on the start of each chunk. Unlike a planner's
// statistics, that sees how its conditions are correlated.
std::uint64_t estimate_rows(Context& context, Flow flow);

}  // namespace pg_gpu::engine
