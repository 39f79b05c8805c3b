#pragma once

// A compressed text is an address like any other, so rows can be filtered, joined and sorted with
// it. But nothing may read it before it has passed through here.

#include <span>

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

class Decompressor {
 public:
  Decompressor(Context& context, std::span<const std::shared_ptr<const Relation>> inputs);

  // Runs the flow, and keeps at most `limit` of its rows.
  Flow decompressed(const Flow& flow, const Needed& columns, std::uint64_t limit = UINT64_MAX);

  // Tests conditions that read compressed columns, on a few chunks at a time. Returns the rows
  // that pass of each such part, until there are `wanted`, with those columns as they were.
  std::vector<Flow> filtered(const Flow& flow, const std::vector<plan::Expression>& conditions,
                             const Needed& columns, const Needed& needed, std::uint64_t wanted);

 private:
  // Its `texts` has them.
  ColumnPointer decompressed(const StoredColumn& column, std::uint32_t rows);

  Context& context_;
  device::Buffer symbols_;
  device::Buffer pools_;
};

// Whether a condition cannot fail, and so may be tested ahead of those that wait for texts.
bool may_come_first(const plan::Expression& condition);

// Of a relation's columns, those that have some compressed texts.
Needed compressed_columns(const Relation& relation);
// About what a chunk's compressed texts come to.
std::uint64_t decompressed_bytes(const Chunk& chunk);

}  // namespace pg_gpu::engine
