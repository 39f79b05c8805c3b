#pragma once

#include <memory>
#include <vector>

#include "device/failure.h"
#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// Runs a fragment over its inputs, and leaves the result on the device.
Table execute(Context& context, const plan::Fragment& fragment,
              const std::vector<std::shared_ptr<const Relation>>& inputs);

// For the source of a computed parameter.
device::RunFailure several_rows();

}  // namespace pg_gpu::engine
