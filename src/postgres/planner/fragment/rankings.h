#pragma once

// Where only the first few rows of a join are wanted, in all or of each group, the join need not
// make all its pairs. That covers a top-N, the latest row before a moment, and a lone min or max.

#include "postgres/planner/fragment/fragment_builder.h"

namespace pg_gpu::postgres {

// Gives the joins of a finished fragment their `nearest` and their `leaders`.
void push_rankings_into_joins(FragmentBuilder& builder);

}  // namespace pg_gpu::postgres
