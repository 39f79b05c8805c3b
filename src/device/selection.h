#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/abi.h"

namespace pg_gpu::device {

// Which lanes of the host's interpreter are active, as a selection vector, and which are parked.
class Selection {
 public:
  using u16 = kernel::u16;
  using u32 = kernel::u32;

  static constexpr u32 lanes = kernel::tile_rows;

  u32 size() const { return active_.size; }

  void select_first(u32 count) {
    std::iota(active_.lane.begin(), active_.lane.end(), 0);
    active_.size = end_ = count;
    first_ = 0;
    for (List& list : parked_) list.size = 0;  // After a fault, some may be left.
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (u32 i = 0, count = active_.size; i < count; ++i) visit(active_.lane[i]);
  }

  // Also visits other lanes between the active ones, where that is quicker: it takes vectors.
  template <typename Visit>
  void for_each_at_least(Visit visit) const {
    if (active_.size * 6 < end_ - first_) return for_each(visit);
    const std::size_t end = end_;
#pragma omp simd
    for (std::size_t lane = first_; lane < end; ++lane) visit(lane);
  }

  // Depth 0 is never unparked.
  template <typename Leaves>
  void park(u32 depth, Leaves leaves) {
    if (parked_.size() <= depth) parked_.resize(depth + 1);
    List& parked = parked_[depth];
    u32 staying = 0;
    u32 leaving = parked.size;
    for_each([&](u32 lane) {
      const u32 moves = leaves(lane) ? 1 : 0;
      active_.lane[staying] = parked.lane[leaving] = lane;
      staying += 1 - moves;
      leaving += moves;
    });
    active_.size = staying;
    parked.size = leaving;
    find_ends();
  }

  void unpark(u32 depth) {
    if (parked_.size() <= depth) return;
    List& parked = parked_[depth];
    std::copy_n(parked.lane.begin(), parked.size, active_.lane.begin() + active_.size);
    active_.size += std::exchange(parked.size, 0);
    find_ends();
  }

 private:
  struct List {
    std::array<u16, lanes> lane;
    u32 size = 0;
  };

  void find_ends() {
    u16 least = lanes;
    u16 greatest = 0;
    for_each([&](u16 lane) {
      least = std::min(least, lane);
      greatest = std::max(greatest, lane);
    });
    first_ = least;
    end_ = std::max<u32>(greatest + 1, least);
  }

  List active_;
  u32 first_ = 0;  // All active lanes lie from here up to `end_`.
  u32 end_ = 0;
  std::vector<List> parked_;  // By depth.
};

}  // namespace pg_gpu::device
