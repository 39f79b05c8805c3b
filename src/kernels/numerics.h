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

KERNEL_CODE i32 bit_count(u128 value) {
  const auto high = static_cast<u64>(value >> 64);
  return high != 0 ? 128 - leading_zeros(high) : 64 - leading_zeros(static_cast<u64>(value));
}

// Both of these give -1 if their result would have more digits than a numeric may.
constexpr u128 most_digits = infinite_digits - 1;

// dividend * 10^shift / divisor, rounded half up, by long division. A negative shift must take only
// zeros off the dividend. Neither is negative, nor more than `most_digits`.
KERNEL_ROUTINE i128 shifted_quotient(u128 dividend, u128 divisor, i32 shift) {
  constexpr i32 longest_step = 37;
  if (divisor == 0 || divisor > most_digits || shift < -longest_step) return -1;
  if (shift < 0) dividend /= power_of_ten(-shift);
  u128 quotient = dividend / divisor;
  u128 rest = dividend - quotient * divisor;
  // As many digits at once as the rest has room for. Each takes less than 10/3 bits.
  const i32 room = (128 - bit_count(divisor)) * 3 / 10;
  for (; shift > 0 && (quotient | rest) != 0; shift -= room) {
    const u128 factor = power_of_ten(shift < room ? shift : room);
    if (bit_count(quotient) + bit_count(factor) > 127) return -1;
    rest *= factor;
    const u128 more = rest / divisor;
    rest -= more * divisor;
    quotient = quotient * factor + more;
  }
  quotient += rest >= divisor - rest ? 1 : 0;
  return quotient > most_digits ? -1 : static_cast<i128>(quotient);
}

// The root of digits * 10^shift, rounded to the nearest integer. Beyond the root of the digits
// themselves it goes on as by hand, where the rest stays below twice the root.
KERNEL_ROUTINE i128 shifted_root(u128 digits, i32 shift) {
  if (digits > most_digits) return -1;
  if (digits == 0) return 0;
  if (shift % 2 != 0) digits *= 10;
  auto root = static_cast<u128>(static_cast<u64>(square_root(static_cast<f64>(digits))));
  root = (root + digits / root) / 2;  // Now it is right, or one too high.
  if (root * root > digits) --root;
  u128 rest = digits - root * root;
  for (; shift > 1; shift -= 2) {
    if (root > most_digits / 10) return -1;
    rest *= 100;
    for (root *= 10; rest > 2 * root; ++root) rest -= 2 * root + 1;
  }
  root += rest > root ? 1 : 0;
  return root > most_digits ? -1 : static_cast<i128>(root);
}

constexpr i32 printed_scale_bits = 6;
constexpr i32 most_printed_scale = 32;

// The digits that printf's %g gives a float which is not negative, with their scale in the lowest
// bits; or -1 if 128 bits would not do. They are rounded half to even from the float's exact value.
KERNEL_ROUTINE i128 printed_float(f64 size, i32 precision) {
  if (size == 0) return 0;
  if (is_nan(size) || size < 1e-17 || size >= 1e33) return -1;
  const i64 bits = float_bits(size);
  const i32 exponent = static_cast<i32>(bits >> 52) - 1023;
  const u64 mantissa = (bits & ((i64{1} << 52) - 1)) | i64{1} << 52;
  // This is log10(2), which leaves the scale right or one too high.
  i32 scale = precision - 1 - (exponent * 1233 >> 12);
  u128 digits = 0;
  for (;; --scale) {
    const i32 places = scale < 0 ? -scale : scale;
    const u128 fives = power_of_ten(places) >> places;
    const i32 twos = exponent - 52 + scale;
    const u128 top = (scale < 0 ? mantissa : mantissa * fives) << (twos < 0 ? 0 : twos);
    const u128 bottom = (scale < 0 ? fives : 1) << (twos < 0 ? -twos : 0);
    digits = top / bottom;
    if (digits >= static_cast<u128>(power_of_ten(precision))) continue;
    const u128 twice_the_rest = 2 * (top - digits * bottom);
    if (twice_the_rest + digits % 2 > bottom) ++digits;
    break;
  }
  auto shown = static_cast<u64>(digits);
  for (; scale > 0 && shown % 10 == 0; --scale) shown /= 10;
  if (scale < 0) return shown * power_of_ten(-scale) << printed_scale_bits;
  return i128{shown} << printed_scale_bits | scale;
}

}  // namespace pg_gpu::kernel
