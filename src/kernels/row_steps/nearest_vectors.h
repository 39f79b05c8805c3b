#pragma once

// Steps that find the rows which may be among the nearest to a target vector.

#include "kernels/intrinsics.h"

namespace pg_gpu::kernel {

// Gives each row two keys, between which its distance must sort, however that is rounded. Each
// device has its own loop around distance_bounds.h.
struct BoundDistances {
  static constexpr const char* name = "bound the distances of";
  static constexpr int key_bits = 40;

  enum class Metric : u8 { euclidean, inner_product, cosine };

  // Each row's vector is a text, or the empty one for NULL. After two bytes with its dimensions and
  // two unused ones, it has its elements, which are not aligned.
  const u64* vectors;
  const f32* target;  // Aligned to eight bytes.
  f64 target_squares;
  u32 dimensions;
  Metric metric;
  bool greatest_first;
  bool nulls_first;
  u64* earliest;
  u64* latest;
  u64* mismatches;  // Counts the vectors that have other dimensions.
};

// Lists the rows that may come no later than a pivot surely does.
struct SelectCandidates {
  static constexpr const char* name = "select candidates of";

  const u64* earliest;
  const u64* latest;
  const u32* pivot;
  u32* selected;
  u64* count;

  KERNEL_CODE void operator()(u32 row) const {
    if (earliest[row] <= latest[*pivot]) selected[atomic_add(count, 1)] = row;
  }
};

}  // namespace pg_gpu::kernel
