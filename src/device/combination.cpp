#include "device/combination.h"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <array>

namespace pg_gpu::device {
namespace {

using kernel::Combination;
using kernel::u32;
using kernel::u64;

// Few enough for their places and their least sums to stay in a core's first cache.
constexpr u32 tile_entries = 512;
constexpr u32 outer_entries_of_a_share = 256;

// A share is the inner entries from `first`, for a range of outer ones. Each loop is over a tile of
// one input, so that it is vectorised.
template <typename Cost>
[[gnu::always_inline]] inline void combine_share(const Combination& step, u32 first,
                                                 u32 first_outer, u32 end_outer) {
  constexpr u32 most_inputs = Combination::most_inputs;
  const u32 count = std::min(tile_entries, step.inner_entries - first);
  std::array<std::array<int, tile_entries>, most_inputs> inner_places;
  std::array<bool, most_inputs> is_contiguous;
  std::array<u32, most_inputs> places;
  is_contiguous.fill(true);
  for (u32 j = 0; j < count; ++j) {
    step.locate<most_inputs>(first + j, 0, step.inner_dimensions, places.data());
    for (u32 i = 0; i < step.inputs; ++i) {
      inner_places[i][j] = static_cast<int>(places[i]);
      is_contiguous[i] = is_contiguous[i] && places[i] == inner_places[i][0] + j;
    }
  }
  for (u32 outer = first_outer; outer < end_outer; ++outer) {
    Cost* least =
        static_cast<Cost*>(step.output) + first +
        step.locate<most_inputs>(outer, step.inner_dimensions, step.dimensions, places.data());
    std::fill_n(least, count, kernel::forbidden<Cost>);
    for (u32 value = 0; value < step.values; ++value) {
      std::array<Cost, tile_entries> sums;
      std::fill_n(sums.begin(), count, 0);
      for (u32 i = 0; i < step.inputs; ++i) {
        const Cost* costs =
            static_cast<const Cost*>(step.input[i]) + value * step.value_stride[i] + places[i];
        if (is_contiguous[i]) {
          costs += inner_places[i][0];
          for (std::size_t j = 0; j < count; ++j) sums[j] += costs[j];
        } else {
          for (std::size_t j = 0; j < count; ++j) sums[j] += costs[inner_places[i][j]];
        }
      }
      for (std::size_t j = 0; j < count; ++j) least[j] = sums[j] < least[j] ? sums[j] : least[j];
    }
  }
}

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)  // It starts after the clone is chosen.
[[gnu::target_clones("avx512f", "avx2", "default")]]
#endif
void combine_share(const Combination& step, solver::CostType type, u32 first, u32 first_outer,
                   u32 end_outer) {
  switch (type) {
    case solver::CostType::u32: return combine_share<u32>(step, first, first_outer, end_outer);
    case solver::CostType::u64: return combine_share<u64>(step, first, first_outer, end_outer);
    case solver::CostType::u128:
      return combine_share<kernel::u128>(step, first, first_outer, end_outer);
    case solver::CostType::f64:
      return combine_share<kernel::f64>(step, first, first_outer, end_outer);
  }
}

}  // namespace

void combine_on_host(const Combination& step, solver::CostType type) {
  const u32 tiles = (step.inner_entries - 1) / tile_entries + 1;
  const u32 shares = tiles * ((step.outer_entries - 1) / outer_entries_of_a_share + 1);
  const auto run_share = [&](u32 share) {
    const u32 first_outer = share / tiles * outer_entries_of_a_share;
    combine_share(step, type, share % tiles * tile_entries, first_outer,
                  std::min(first_outer + outer_entries_of_a_share, step.outer_entries));
  };
  constexpr u64 worth_threads = 1 << 16;
  if (u64{step.inner_entries} * step.outer_entries * step.values >= worth_threads) {
    tbb::parallel_for(u32{0}, shares, run_share);
  } else {
    for (u32 share = 0; share < shares; ++share) run_share(share);
  }
}

}  // namespace pg_gpu::device
