#pragma once

#include <cstddef>
#include <vector>

#include "codegen/ir/scope.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// The chunks that one launch scans.
struct Batch {
  std::vector<std::byte> chunks;  // An array of kernel::Chunk.
  std::uint32_t chunk_count = 0;
  std::uint32_t tiles = 0;
};

// Covers the first `most_rows` of a flow's source, with launches short enough to let others in
// between. Leaves out the chunks whose ranges show that no row would pass the flow's conditions.
std::vector<Batch> cut_into_batches(const Flow& flow, const codegen::Environment& environment,
                                    const codegen::Program& program, std::uint64_t most_rows);

}  // namespace pg_gpu::engine
