#pragma once

// Numerics, as numeric_out and numeric_send give them.

#include "kernels/numerics.h"
#include "kernels/printing/digits.h"

namespace pg_gpu::kernel {

struct ShownNumeric {
  i128 digits;
  u32 scale;
  u32 shown_scale;  // Any digits beyond it are zeros.

  KERNEL_CODE bool is_nan() const { return digits > infinite_digits; }
  KERNEL_CODE u128 size() const { return digits < 0 ? -digits : digits; }
  KERNEL_CODE bool is_finite() const { return size() < u128{infinite_digits}; }
};

template <typename Sink>
KERNEL_CODE void put_numeric(Sink& sink, ShownNumeric value) {
  if (value.is_nan()) return put_word(sink, "NaN");
  if (value.digits < 0) sink.put('-');
  if (!value.is_finite()) return put_word(sink, "Infinity");
  const auto put_shown = [&](auto size) {
    for (u32 scale = value.scale; scale > value.shown_scale; --scale) size /= 10;
    put_decimal(sink, size, value.shown_scale);
  };
  value.size() >> 64 == 0 ? put_shown(static_cast<u64>(value.size())) : put_shown(value.size());
}

// Four numbers of two bytes (count, weight, sign and scale), and then the digits in base 10,000.
template <typename Sink>
KERNEL_CODE void put_binary_numeric(Sink& sink, ShownNumeric value) {
  // An infinity's scale is what PostgreSQL's macro makes of the bits of its sign.
  if (!value.is_finite())
    return put_big_endian(sink,
                          value.is_nan()     ? 0xC0000000
                          : value.digits > 0 ? 0xD0000020
                                             : 0xF0000020,
                          8);
  u16 groups[11];  // The lowest first.
  u32 count = 0;
  const auto split = [&](auto rest) {
    // The last group after the point is filled up with zeros.
    u32 unit = 10'000;
    for (u32 scale = value.scale; scale % 4 != 0; ++scale) unit /= 10;
    groups[count++] = static_cast<u32>(rest % unit) * (10'000 / unit);
    for (rest /= unit; rest != 0; rest /= 10'000) groups[count++] = static_cast<u16>(rest % 10'000);
  };
  value.size() >> 64 == 0 ? split(static_cast<u64>(value.size())) : split(value.size());
  u32 first = 0;
  while (first < count && groups[first] == 0) ++first;
  put_big_endian(sink, count - first, 2);
  put_big_endian(sink, value.digits == 0 ? 0 : count - 1 - (value.scale + 3) / 4, 2);
  put_big_endian(sink, value.digits < 0 ? 0x4000 : 0, 2);
  put_big_endian(sink, value.shown_scale, 2);
  while (count > first) put_big_endian(sink, groups[--count], 2);
}

}  // namespace pg_gpu::kernel
