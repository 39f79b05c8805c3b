#pragma once

#include <string_view>

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// Runs a flow, and keeps those of its rows whose `vector` may be among the `wanted` first by its
// distance from `target`, or may tie with the last of them. Fails if one has other dimensions.
Table nearest_candidates(Context& context, const Flow& flow, const plan::Expression& vector,
                         std::string_view target, const plan::Neighbours& order,
                         std::uint64_t wanted);

}  // namespace pg_gpu::engine
