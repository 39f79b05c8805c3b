#pragma once

#include <cstdint>

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// The backend's answer to a call, for each row of arguments, on the device until the run ends.
struct Answer {
  ColumnPointer values;
  ColumnPointer failed;  // Null if no row raised an error.
};

struct BackendCall {
  std::uint32_t call;
  plan::Type type;  // Of the answer.
  std::uint32_t rows;
  std::function<column::Batch()> arguments;
};

Answer ask_backend(Context& context, const BackendCall& request);
Answer ask_backend(Context& context, std::uint32_t call, plan::Type type, const Table& arguments);

// With the columns of a protocol::Computed.
Table ask_for_sets(Context& context, std::uint32_t call, const Table& arguments);

}  // namespace pg_gpu::engine
