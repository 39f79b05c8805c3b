#pragma once

// Floats with the fewest digits that read back as the same value, by Giulietti's Schubfach method.
// Like PostgreSQL, it never takes a number that lies just halfway between two floats.

#include "kernels/printing/digits.h"

namespace pg_gpu::kernel {

// The leading 128 bits of each power of ten in this range, rounded up.
struct PowersOfTen {
  static constexpr i32 least = -292;
  static constexpr i32 most = 324;

  u128 leading_bits[most - least + 1];
};

struct FloatShape {
  u32 fraction_bits;
  u32 exponent_bits;
  i32 most_plain_digits;  // Before the point. A number with more gets an exponent.
};

struct Scientific {
  u64 digits;
  i32 exponent;
};

// Of `mantissa` times two to the `exponent`. Below a power of two, floats lie twice as close.
KERNEL_CODE Scientific shortest_decimal(const PowersOfTen& powers, u64 mantissa, i32 exponent,
                                        bool is_power_of_two) {
  // The constants are logarithms, in fixed point.
  const i32 scale = (exponent * 1'262'611 - (is_power_of_two ? 524'031 : 0)) >> 22;
  const i32 shift = exponent + (-scale * 1'741'647 >> 19) + 1;
  const u128 power = powers.leading_bits[-scale - PowersOfTen::least];
  // In quarters of ten to the `scale`, and odd unless that is exact.
  const auto scaled = [&](u64 quarters) {
    const u64 factor = quarters << shift;
    const u128 product = (power >> 64) * factor + (u128{static_cast<u64>(power)} * factor >> 64);
    return static_cast<u64>(product >> 64) | (static_cast<u64>(product) > 1 ? 1 : 0);
  };
  const u64 low = scaled(4 * mantissa - (is_power_of_two ? 1 : 2));
  const u64 value = scaled(4 * mantissa);
  const u64 high = scaled(4 * mantissa + 2);
  const auto reads_back = [&](u64 digits) { return low < 4 * digits && 4 * digits < high; };

  const u64 below = value / 4;
  const u64 tens = below - below % 10;
  if (reads_back(tens)) return {tens, scale};
  if (reads_back(tens + 10)) return {tens + 10, scale};
  const bool is_nearer_above = value % 4 > 2 || (value % 4 == 2 && below % 2 == 1);
  const bool goes_up = !reads_back(below) || (is_nearer_above && reads_back(below + 1));
  return {below + (goes_up ? 1 : 0), scale};
}

template <typename Sink>
KERNEL_CODE void put_scientific(Sink& sink, Scientific number, i32 most_plain_digits) {
  auto& [digits, exponent] = number;
  for (; digits % 10 == 0; digits /= 10) ++exponent;
  const auto count = static_cast<i32>(count_digits(digits));
  const i32 magnitude = exponent + count - 1;
  if (magnitude >= -4 && magnitude < most_plain_digits) {
    for (; exponent > 0; --exponent) digits *= 10;
    return put_decimal(sink, digits, -exponent);
  }
  put_decimal(sink, digits, count - 1);
  put_word(sink, magnitude < 0 ? "e-" : "e+");
  const u32 size = magnitude < 0 ? -magnitude : magnitude;
  put_digits(sink, size, size < 100 ? 2 : 3);
}

template <typename Sink>
KERNEL_CODE void put_float(Sink& sink, const PowersOfTen& powers, u64 bits, FloatShape shape) {
  const u64 unit = u64{1} << shape.fraction_bits;
  const i32 highest = (1 << shape.exponent_bits) - 1;
  const u64 fraction = bits % unit;
  const i32 biased = static_cast<i32>(bits >> shape.fraction_bits) & highest;
  if (biased == highest && fraction != 0) return put_word(sink, "NaN");
  if (bits >> (shape.fraction_bits + shape.exponent_bits) != 0) sink.put('-');
  if (biased == highest) return put_word(sink, "Infinity");
  if (biased == 0 && fraction == 0) return sink.put('0');
  const i32 exponent =
      (biased == 0 ? 1 : biased) - highest / 2 - static_cast<i32>(shape.fraction_bits);
  const u64 mantissa = biased == 0 ? fraction : unit + fraction;
  put_scientific(sink, shortest_decimal(powers, mantissa, exponent, fraction == 0 && biased > 1),
                 shape.most_plain_digits);
}

}  // namespace pg_gpu::kernel
