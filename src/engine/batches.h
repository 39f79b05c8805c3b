#pragma once

#include <cstddef>
#include <vector>

#include "codegen/scope.h"
#include "engine/relation.h"

namespace pg_gpu::engine {

// The chunks that one launch scans.
struct Batch {
  std::vector<std::byte> chunks;  // An array of kernel::Chunk.
  std::uint32_t chunk_count = 0;
  std::uint32_t tiles = 0;
};

// Covers the first `most_rows` of a relation, with launches short enough to let others in between.
std::vector<Batch> cut_into_batches(const Relation& relation,
                                    const std::vector<codegen::SourcePart>& parts,
                                    std::uint64_t most_rows);

}  // namespace pg_gpu::engine
