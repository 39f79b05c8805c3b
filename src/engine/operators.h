#pragma once

// The operators that end a pipeline. Each takes its children's flows, which have at least the
// columns that it reads, and returns its own.

#include "engine/context.h"

namespace pg_gpu::engine {

// Builds a table of the smaller side, and goes on with the other's flow.
Flow join(Context& context, const plan::Join& join, Flow left, Flow right, const Needed& needed);

Flow aggregate(Context& context, const plan::Aggregate& aggregate, Flow input,
               double estimated_groups);

// Yields only the first `wanted` rows.
Flow sort(Context& context, const plan::Sort& sort, Flow input, const Needed& needed,
          std::uint64_t wanted);

}  // namespace pg_gpu::engine
