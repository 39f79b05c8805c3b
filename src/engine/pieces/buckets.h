#pragma once

#include <vector>

#include "engine/pieces/workspace.h"

namespace pg_gpu::engine::pieces {

// Stows rows; and once they are more than a piece, apart by the hash of their keys. Keys that
// could be `equal` get the same bucket at the same level, whatever their dictionary or scale.
class Buckets {
 public:
  static constexpr int count = 32;
  // Each level spreads the rows of a bucket anew.
  static constexpr int most_levels = 8;

  // With no keys, it only stows.
  Buckets(Workspace& workspace, std::vector<plan::Expression> keys, int level)
      : workspace_(workspace), keys_(std::move(keys)), level_(level) {}

  void add(const Flow& flow);
  void add(const Pieces& pieces);

  bool has_keys() const { return !keys_.empty(); }
  Stow all() const;
  // Only if it has keys. Leaves it empty.
  std::vector<Stow> take_buckets();

 private:
  void spread(Flow flow);

  Workspace& workspace_;
  std::vector<plan::Expression> keys_;
  int level_;
  Pace pace_;
  Stow unspread_;
  std::vector<Stow> buckets_{count};
};

// Takes buckets from `first` on, one at least, while they fit a piece. Returns where it stopped.
std::size_t end_of_piece(const std::vector<Stow>& buckets, std::size_t first, std::uint64_t weight);
// Empties those buckets into one stow.
Stow take_together(std::vector<Stow>& buckets, std::size_t first, std::size_t end);

}  // namespace pg_gpu::engine::pieces
