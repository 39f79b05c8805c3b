#pragma once

// Printing is written once, for two sinks: one only counts the bytes, and the other writes them.

#include "kernels/text.h"

namespace pg_gpu::kernel {

struct ByteCounter {
  u64 size = 0;

  KERNEL_CODE void put(u8 /*byte*/) { ++size; }
  template <typename Write>
  KERNEL_CODE void fill(u32 count, const Write& /*write*/) {
    size += count;
  }
  KERNEL_CODE u32 since(ByteCounter earlier) const { return size - earlier.size; }
};

struct ByteWriter {
  u8* next;

  KERNEL_CODE void put(u8 byte) { *next++ = byte; }
  // `write` gets the place of so many bytes.
  template <typename Write>
  KERNEL_CODE void fill(u32 count, const Write& write) {
    write(next);
    next += count;
  }
  KERNEL_CODE u32 since(ByteWriter earlier) const { return next - earlier.next; }
};

template <typename Sink>
KERNEL_CODE void put_word(Sink& sink, const char* word) {
  while (*word != 0) sink.put(*word++);
}

template <typename Sink>
KERNEL_CODE void put_big_endian(Sink& sink, u64 number, u32 bytes) {
  sink.fill(bytes, [&](u8* start) {
    store_bytes(start, bytes_reversed(number << (64 - 8 * bytes)), bytes);
  });
}

template <typename Unsigned>
KERNEL_CODE u32 count_digits(Unsigned number) {
  u32 count = 1;
  for (; number >= 10'000; number /= 10'000) count += 4;
  return count + (number >= 10 ? 1 : 0) + (number >= 100 ? 1 : 0) + (number >= 1000 ? 1 : 0);
}

// Writes the number's last digits, with zeros before them if it has fewer. Returns the others.
template <typename Unsigned>
KERNEL_CODE Unsigned write_digits(u8* start, u32 count, Unsigned number) {
  for (; count >= 2; count -= 2, number /= 100) {
    const auto pair = static_cast<u32>(number % 100);
    start[count - 2] = '0' + pair / 10;
    start[count - 1] = '0' + pair % 10;
  }
  if (count == 0) return number;
  start[0] = '0' + static_cast<u32>(number % 10);
  return number / 10;
}

// Exactly so many.
template <typename Sink, typename Unsigned>
KERNEL_CODE void put_digits(Sink& sink, Unsigned number, u32 count) {
  sink.fill(count, [&](u8* start) { write_digits(start, count, number); });
}

// With `scale` of its digits after a point.
template <typename Sink, typename Unsigned>
KERNEL_CODE void put_decimal(Sink& sink, Unsigned digits, u32 scale) {
  const u32 count = count_digits(digits);
  if (scale == 0) return put_digits(sink, digits, count);
  const u32 whole = count > scale ? count - scale : 1;
  sink.fill(whole + 1 + scale, [&](u8* start) {
    write_digits(start, whole, write_digits(start + whole + 1, scale, digits));
    start[whole] = '.';
  });
}

}  // namespace pg_gpu::kernel
