#pragma once

#include <memory>
#include <vector>

#include "engine/context.h"

namespace pg_gpu::engine {

// Runs a fragment over its inputs, and leaves the result on the device.
Table execute(Context& context, const plan::Fragment& fragment,
              const std::vector<std::shared_ptr<const Relation>>& inputs);

}  // namespace pg_gpu::engine
