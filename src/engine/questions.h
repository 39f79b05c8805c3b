#pragma once

#include <cstdint>

#include "engine/context.h"
#include "engine/flow.h"

namespace pg_gpu::engine {

// The backend's answer to a call, for each row of arguments, on the device until the run ends.
struct Answer {
  ColumnPointer values;
  ColumnPointer failed;  // Null if no row raised an error.
};

Answer ask_backend(Context& context, std::uint32_t call, column::Batch arguments);

}  // namespace pg_gpu::engine
