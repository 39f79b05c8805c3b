#include "device/host_distances.h"

#include <cstring>

#include "kernels/row_steps/distance_bounds.h"

namespace pg_gpu::device {
namespace {

using kernel::BoundDistances;
using kernel::f32;
using kernel::Text;
using kernel::u32;
using Sums = kernel::VectorSums<f32>;

template <bool is_euclidean>
Sums sums_by_lanes(const BoundDistances& step, Text vector) {
  constexpr u32 lanes = 32;
  Sums all;
  for (u32 lane = 0; lane < lanes; ++lane) {
    const Sums own = kernel::sums_of_lane<is_euclidean, lanes>(step, vector, lane);
    all = {all.squares + own.squares, all.products + own.products};
  }
  return all;
}

template <bool is_euclidean>
Sums sums_by_simd(const BoundDistances& step, Text vector) {
  constexpr u32 width = 8;
  using Floats [[gnu::vector_size(width * sizeof(f32))]] = f32;
  // Nothing is read ahead across the end of a page unless it is asked for.
  constexpr u32 bytes_ahead = 2048;
  const kernel::u8* elements = vector.bytes + kernel::vector_header_bytes;
  const auto add = [&]<typename Number>(kernel::VectorSums<Number>& sums, u32 first) {
    Number own;
    Number target;
    std::memcpy(&own, elements + first * sizeof(f32), sizeof own);
    std::memcpy(&target, step.target + first, sizeof target);
    sums.template add<is_euclidean>(own, target);
  };
  // Two, so that an addition need not wait for the one before.
  kernel::VectorSums<Floats> even;
  kernel::VectorSums<Floats> odd;
  u32 next = 0;
  for (; next + 2 * width <= step.dimensions; next += 2 * width) {
    __builtin_prefetch(elements + next * sizeof(f32) + bytes_ahead);
    add(even, next);
    add(odd, next + width);
  }
  Sums all;
  for (u32 i = 0; i < width; ++i) {
    all.squares += even.squares[i] + odd.squares[i];
    all.products += even.products[i] + odd.products[i];
  }
  for (; next < step.dimensions; ++next) add(all, next);
  return all;
}

template <bool is_euclidean>
void bound_rows(const BoundDistances& step, u32 begin, u32 end, bool mimics_gpu) {
  for (u32 row = begin; row < end; ++row) {
    const Text vector = kernel::text_at(step.vectors[row]);
    Sums sums;
    if (kernel::has_dimensions(vector, step.dimensions)) {
      sums = mimics_gpu ? sums_by_lanes<is_euclidean>(step, vector)
                        : sums_by_simd<is_euclidean>(step, vector);
    }
    kernel::write_bounds(step, row, vector, sums);
  }
}

}  // namespace

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)  // It starts after the clone is chosen.
[[gnu::target_clones("avx2", "default"), gnu::flatten]]
#endif
void bound_distances_on_host(const BoundDistances& step, u32 begin, u32 end, bool mimics_gpu) {
  if (step.metric == BoundDistances::Metric::euclidean) {
    bound_rows<true>(step, begin, end, mimics_gpu);
  } else {
    bound_rows<false>(step, begin, end, mimics_gpu);
  }
}

}  // namespace pg_gpu::device
