#pragma once

// Bounds on the distances that pgvector computes.
//
// It adds up n terms in floats, in whatever order its compiler chose, fused or not. So does a
// device, in another order. With u = 2^-24, each of the two sums differs from the true one by at
// most about (n + 2) u times the sum of the terms' magnitudes (Higham, "Accuracy and Stability of
// Numerical Algorithms", chapter 3), plus 2^-126 for each operation that underflows. A sum that
// might overflow gives no bound, and its row stays a candidate.

#include "kernels/row_steps/nearest_vectors.h"
#include "kernels/text.h"

namespace pg_gpu::kernel {

constexpr u32 vector_header_bytes = 4;

// Over some of a vector's elements, each with the target's. A `Number` may hold several floats.
template <typename Number>
struct VectorSums {
  Number squares{};  // Of the differences if the metric is euclidean, and else of its own elements.
  Number products{};

  template <bool is_euclidean>
  KERNEL_CODE void add(const Number& own, const Number& target) {
    if constexpr (is_euclidean) {
      const Number difference = own - target;
      squares += difference * difference;
    } else {
      squares += own * own;
      products += own * target;
    }
  }
};

KERNEL_CODE bool has_dimensions(Text vector, u32 dimensions) {
  return vector.length == vector_header_bytes + dimensions * sizeof(f32);
}

KERNEL_CODE f32 float_in(u64 word, u32 half) {
  return float_of_bits(static_cast<i32>(word >> 32 * half));
}

// One lane's share of a vector. Neighbouring lanes read neighbouring words, which a GPU coalesces.
template <bool is_euclidean, u32 lanes>
KERNEL_CODE VectorSums<f32> sums_of_lane(const BoundDistances& step, Text vector, u32 lane) {
  const u64 start = reinterpret_cast<u64>(vector.bytes) + vector_header_bytes;
  const u32 shift = start % 8 * 8;
  const u64 low_words = start - start % 8;
  // An aligned pair lies in one word, and the next may be past the end.
  const u64 high_words = shift == 0 ? low_words : low_words + 8;
  const u32 pairs = step.dimensions / 2;
  VectorSums<f32> sums;
#ifdef __CUDACC__
#pragma unroll 4
#endif
  for (u32 pair = lane; pair < pairs; pair += lanes) {
    const u64 offset = u64{pair} * 8;
    const u64 own = aligned_word(low_words + offset) >> shift | aligned_word(high_words + offset)
                                                                    << 1 << (63 - shift);
    const u64 target = aligned_word(reinterpret_cast<u64>(step.target) + offset);
    sums.add<is_euclidean>(float_in(own, 0), float_in(target, 0));
    sums.add<is_euclidean>(float_in(own, 1), float_in(target, 1));
  }
  if (step.dimensions % 2 != 0 && lane == 0) {
    sums.add<is_euclidean>(float_in(vector.word(vector.length - sizeof(f32)), 0),
                           load(step.target + step.dimensions - 1));
  }
  return sums;
}

// The keys of all numbers lie between those of NULLS FIRST and of NaN.
constexpr u64 last_key = (u64{1} << BoundDistances::key_bits) - 1;
constexpr u64 key_of_nan = last_key - 1;

struct KeyRange {
  u64 least = 0;
  u64 greatest = last_key;
};

// A greater key means a greater number.
KERNEL_CODE u64 key_of(f64 number) {
  const u64 bits = float_bits(number);
  return (bits >> 63 != 0 ? ~bits : bits | u64{1} << 63) >> (64 - BoundDistances::key_bits);
}

KERNEL_CODE KeyRange around(f64 number, f64 error) {
  return {key_of(number - error), key_of(number + error)};
}

KERNEL_CODE bool is_zero_vector(Text vector) {
  for (u32 first = vector_header_bytes; first < vector.length; first += 8) {
    if (vector.word(first) != 0) return false;
  }
  return true;
}

// Of a number that grows with the distance: the square of a euclidean one, or a cosine's negative.
KERNEL_CODE KeyRange bound_distance(const BoundDistances& step, Text vector, VectorSums<f32> sums) {
  constexpr f64 far_from_overflow = 0x1p124;
  constexpr f64 far_from_underflow = 0x1p-80;
  // Both are for the two sums together, with room for the terms of second order.
  const f64 rounding = 2.25 * (step.dimensions + 8) * 0x1p-24;
  const f64 underflow = step.dimensions * 0x1p-123;
  const f64 squares = sums.squares;
  if (!(squares < far_from_overflow)) return {};
  if (step.metric == BoundDistances::Metric::euclidean)
    return around(squares, rounding * squares + underflow);

  if (!(step.target_squares < far_from_overflow)) return {};
  // By Cauchy and Schwarz, the products' magnitudes add up to no more.
  const f64 norms = square_root((squares + underflow) * (step.target_squares + underflow));
  if (step.metric == BoundDistances::Metric::inner_product)
    return around(sums.products, rounding * norms + underflow);

  if (squares == 0 && is_zero_vector(vector)) return {key_of_nan, key_of_nan};
  if (squares < far_from_underflow || step.target_squares < far_from_underflow) return {};
  // The norms are rounded too, which at most doubles the error.
  return around(-sums.products / norms, 2 * rounding);
}

// The sums mean nothing unless the vector has the target's dimensions.
KERNEL_CODE void write_bounds(const BoundDistances& step, u32 row, Text vector,
                              VectorSums<f32> sums) {
  KeyRange keys;
  if (vector.length == 0) {
    keys.least = keys.greatest = step.nulls_first ? 0 : last_key;
  } else if (has_dimensions(vector, step.dimensions)) {
    keys = bound_distance(step, vector, sums);
    if (step.greatest_first) keys = {last_key - keys.greatest, last_key - keys.least};
  } else {
    atomic_add(step.mismatches, 1);
  }
  step.earliest[row] = keys.least;
  step.latest[row] = keys.greatest;
}

}  // namespace pg_gpu::kernel
