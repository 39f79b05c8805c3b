#pragma once

// Numerics, as digits at a scale that the caller knows.

#include "kernels/numbers.h"

namespace pg_gpu::kernel {

// As in plan/value.h.
constexpr i128 infinite_digits = (i128{1} << 123) + 1;

// A float that sums and products treat as they do the numeric, once NaN or an infinity takes part.
KERNEL_CODE f64 stand_in(i128 digits) {
  const f64 infinity = float_of_bits(i64{0x7ff0000000000000});
  if (digits > infinite_digits) return float_of_bits(i64{0x7ff8000000000000});
  const f64 size = digits == infinite_digits || digits == -infinite_digits ? infinity : 1;
  if (digits == 0) return 0;
  return digits < 0 ? -size : size;
}

// Of NaN or an infinity.
KERNEL_CODE i128 special_digits(f64 value) {
  if (is_nan(value)) return infinite_digits + 1;
  return value < 0 ? -infinite_digits : infinite_digits;
}

// PostgreSQL holds a numeric in groups of four digits, of which the first counts 10000^weight. A
// leading group has those digits in its low bits, and the weight above them.
constexpr i32 group_bits = 14;

// `scale` is a multiple of four.
template <typename T>
KERNEL_CODE i32 leading_group(T magnitude, i32 scale) {
  if (magnitude <= 0) return 0;
  i32 weight = -scale / 4;
  for (; magnitude >= 10000; magnitude /= 10000) ++weight;
  return weight * (1 << group_bits) + static_cast<i32>(magnitude);
}

// The scale at which PostgreSQL expects a quotient to have 16 digits, by the leading groups. It
// takes one off the difference of the weights unless the dividend's digits are the greater.
KERNEL_CODE i32 quotient_scale(i32 dividend, i32 divisor) {
  return 16 - 4 * ((dividend - divisor - 1) >> group_bits);
}

KERNEL_CODE i128 power_of_ten(i32 exponent) {
  u128 power = 1;
  u128 square = 10;
  for (; exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 == 1) power *= square;
  }
  return static_cast<i128>(power);
}

}  // namespace pg_gpu::kernel
