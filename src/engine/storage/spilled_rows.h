#pragma once

#include <memory>
#include <vector>

#include "engine/storage/relation.h"
#include "engine/storage/spill_space.h"

namespace pg_gpu::engine {

// Some of an operator's rows, on the host, with their own texts.
struct Rows {
  Needed present;  // Which of the operator's columns the batch has.
  column::Batch batch;
};

// Rows that are spilled, in their order. A copy shares them.
struct SpilledRows {
  using Block = std::shared_ptr<const SpillSpace::Block>;

  Needed present;
  std::vector<plan::Type> types;  // Of those present.
  std::vector<Block> blocks;
  std::uint64_t weight = 0;
  bool ordered = false;  // As of the flow that it came from.

  // In blocks of about `block_weight` at most. Even no rows tell it the columns.
  void add(SpillSpace& space, Rows rows, std::uint64_t block_weight);
  void add(Block block);
  void add(const SpilledRows& other);

  SpilledRows without_rows() const { return {present, types, {}, 0, ordered}; }
  std::uint64_t rows() const;
  // Two blocks always count as one piece, so that merging pieces gets somewhere.
  bool fits(std::uint64_t piece_weight) const {
    return weight <= piece_weight || blocks.size() <= 2;
  }
  // At least one.
  std::vector<SpilledRows> pieces(std::uint64_t piece_weight) const;
};

}  // namespace pg_gpu::engine
