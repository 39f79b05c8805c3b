#pragma once

#include "engine/context.h"

namespace pg_gpu::engine {

// Runs a flow, and gives some of its columns, which are plain texts, dictionaries of their own.
// That takes the texts through the host, so it is for orders that the device cannot find by itself.
Flow with_coded_texts(Context& context, const Flow& flow,
                      const std::vector<std::uint32_t>& columns);

}  // namespace pg_gpu::engine
