#pragma once

// A quotient's scale depends on its operands, so their bounds allow far more digits than real rows
// have. Where those bounds do not fit a device, a scan finds the true ones.

#include <optional>

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// The formula, which is over the flow's slots, with the bounds of each quotient, root and cast of a
// float. Nothing if it has none, or if some row has more digits than a device holds.
std::optional<plan::Expression> with_measured_bounds(Context& context, const Flow& flow,
                                                     plan::Expression formula);

}  // namespace pg_gpu::engine
