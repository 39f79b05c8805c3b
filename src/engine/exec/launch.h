#pragma once

#include <stdexcept>

#include "codegen/pipeline/kernel_writer.h"
#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// Where a launch's rows go; see kernel::Launch.
struct SinkTarget {
  kernel::u64* groups = nullptr;
  std::uint64_t capacity = 0;
  std::uint64_t row_limit = 0;
};

struct Doubted : std::runtime_error {
  Doubted() : std::runtime_error("a row is in doubt") {}
};

// Runs a flow's program over at most `most_rows` of its source, and waits if it may have something
// to report. Throws on all faults but those of the sink.
kernel::Status launch(Context& context, const Flow& flow, const codegen::Program& program,
                      SinkTarget sink, std::uint64_t most_rows = UINT64_MAX);

}  // namespace pg_gpu::engine
