#pragma once

#include <vector>

#include "engine/out_of_core/workspace.h"

namespace pg_gpu::engine::out_of_core {

// Spills rows, and partitions them by the hash of their keys once they outgrow a piece. Keys that
// could be `equal` get the same partition at the same level, whatever their dictionary or scale.
class HashPartitions {
 public:
  static constexpr int count = 32;
  // Each level spreads the rows of a partition anew.
  static constexpr int most_levels = 8;

  // With no keys, it only spills.
  HashPartitions(Workspace& workspace, std::vector<plan::Expression> keys, int level)
      : workspace_(workspace), keys_(std::move(keys)), level_(level) {}

  void add(const Flow& flow);
  void add(const Pieces& pieces);

  bool has_keys() const { return !keys_.empty(); }
  SpilledRows all() const;
  // Only if it has keys. Leaves it empty.
  std::vector<SpilledRows> take_partitions();

 private:
  void spread(Flow flow);

  Workspace& workspace_;
  std::vector<plan::Expression> keys_;
  int level_;
  Pace pace_;
  SpilledRows unspread_;
  std::vector<SpilledRows> partitions_{count};
};

// Takes partitions from `first` on, one at least, while they fit a piece. Returns where it stopped.
std::size_t end_of_piece(const std::vector<SpilledRows>& partitions, std::size_t first,
                         std::uint64_t weight);
// Moves the rows of those partitions into the result.
SpilledRows take_together(std::vector<SpilledRows>& partitions, std::size_t first, std::size_t end);

}  // namespace pg_gpu::engine::out_of_core
