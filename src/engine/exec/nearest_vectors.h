#pragma once

#include <string_view>

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

struct Candidates {
  Table table;
  std::uint32_t most_vectors = 0;  // That are worth sending to the backend.
};

// Runs a flow, and keeps those of its rows whose `vector` may be among the `wanted` first by its
// distance from `target`, or may tie with the last of them. Fails if one has other dimensions, or
// if too many are wanted.
Candidates nearest_candidates(Context& context, const Flow& flow, const plan::Expression& vector,
                              std::string_view target, const plan::Neighbours& order,
                              std::uint64_t wanted);

// Leaves the search to the native plan if there are more than `most` vectors.
void check_candidates(std::uint64_t vectors, std::uint32_t most);

}  // namespace pg_gpu::engine
