#pragma once

// Ranks many plain texts under a collation. The device sorts them by their primary weights, which
// decide nearly all. The backend sorts only those that tie or have a doubtful character, and a
// binary search places the doubtful ones among the rest.

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// An int64 for each row, which is equal and sorts as its text does. Null if the weights leave too
// many undecided, or if no pipeline has written the texts. The collation must have weights.
ColumnPointer rank_texts(Context& context, const ColumnPointer& texts, std::uint32_t rows,
                         plan::Collation collation);

}  // namespace pg_gpu::engine
