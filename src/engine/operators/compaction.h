#pragma once

// A flow that is to be run several times is mostly better written out first. Its rows then lie end
// to end, nothing is computed twice, and its numbers get their true ranges. Those are far narrower
// than the bounds that a sum or a quotient has in advance.

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// Leaves the flow as it is, and returns false, if there is nothing to gain, if it has too many
// rows, or if a value fails that might never be asked for.
bool compact(Context& context, Flow& flow);

}  // namespace pg_gpu::engine
