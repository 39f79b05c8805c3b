#pragma once

// One step of bucket elimination: adds tables of costs, and keeps the least sum over the values of
// one variable. The joint table is never written.
//
// A table has an entry for each assignment to its variables, at the sum of each value times that
// variable's stride. So the place in each input is the sum of two parts, one for the output's inner
// dimensions and one for its outer ones, and each part is computed once for many entries.

#include "kernels/abi.h"

namespace pg_gpu::kernel {

struct Combination {
  static constexpr u32 most_inputs = 8;
  static constexpr u32 most_dimensions = 28;
  static constexpr u64 most_entries = u64{1} << most_dimensions;

  struct Dimension {
    u32 size;
    u32 output_stride;
    u32 stride[most_inputs];  // 0 in an input that lacks the variable.
  };

  u32 inputs;
  u32 values;  // Of the variable that is eliminated; 1 if none is.
  const void* input[most_inputs];
  u64 value_stride[most_inputs];
  void* output;

  // Each dimension changes faster than the next. The inner ones are the output's last, so their
  // entries lie together there.
  u32 inner_dimensions;
  u32 dimensions;
  u32 inner_entries;
  u32 outer_entries;
  Dimension dimension[most_dimensions];

  // Writes where an entry lies in each of `count` inputs, and returns where it does in the output.
  template <u32 count>
  KERNEL_CODE u32 locate(u32 entry, u32 first_dimension, u32 end_dimension, u32* places) const {
    u32 in_output = 0;
    for (u32 i = 0; i < count; ++i) places[i] = 0;
    for (u32 d = first_dimension; d < end_dimension; ++d) {
      const u32 value = entry % dimension[d].size;
      entry /= dimension[d].size;
      in_output += value * dimension[d].output_stride;
      for (u32 i = 0; i < count; ++i) places[i] += value * dimension[d].stride[i];
    }
    return in_output;
  }
};

// No cost is greater, and as many as a step adds cannot overflow.
template <typename Cost>
inline constexpr Cost forbidden = static_cast<Cost>(-1) / Combination::most_inputs;
template <>
inline constexpr f64 forbidden<f64> = __builtin_huge_val();

}  // namespace pg_gpu::kernel
