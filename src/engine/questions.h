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

struct Question {
  std::uint32_t call;
  plan::Type type;  // Of the answer.
  std::uint32_t rows;
  std::function<column::Batch()> arguments;
};

Answer ask_backend(Context& context, const Question& question);
Answer ask_backend(Context& context, std::uint32_t call, plan::Type type, const Table& arguments);

}  // namespace pg_gpu::engine
