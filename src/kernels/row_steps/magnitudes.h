#pragma once

#include "kernels/intrinsics.h"

namespace pg_gpu::kernel {

// Notes which magnitudes occur in some packed columns. A value's magnitude is the number of its
// bits, with its sign.
struct NoteMagnitudes {
  static constexpr const char* name = "find the ranges of";
  static constexpr u32 most_columns = 16;
  // Each column has a bitmap of so many words, with the bit for zero in the middle.
  static constexpr u32 words = 8;
  static constexpr i32 zero = 32 * words / 2;

  struct Column {
    i128 least;  // The value of code 1.
    const void* codes;
    u32 width;
  };

  Column columns[most_columns];
  u32 count;
  u32* seen;

  KERNEL_CODE void operator()(u32 row) const {
    for (u32 i = 0; i < count; ++i) {
      const u128 code = code_at(columns[i], row);
      if (code == 0) continue;
      const i128 value = columns[i].least + static_cast<i128>(code - 1);
      const u32 bit = zero + (value < 0 ? -bits_of(-value) : bits_of(value));
      u32* word = &seen[i * words + bit / 32];
      if ((load_shared(word) >> bit % 32 & 1) == 0) atomic_or(word, u32{1} << bit % 32);
    }
  }

  static KERNEL_CODE u128 code_at(const Column& column, u32 row) {
    switch (column.width) {
      case 1: return static_cast<const u8*>(column.codes)[row];
      case 2: return static_cast<const u16*>(column.codes)[row];
      case 4: return static_cast<const u32*>(column.codes)[row];
      case 8: return static_cast<const u64*>(column.codes)[row];
      default: return static_cast<const u128*>(column.codes)[row];
    }
  }

  static KERNEL_CODE i32 bits_of(u128 size) {
    const u64 high = size >> 64;
    return high != 0 ? 128 - leading_zeros(high) : 64 - leading_zeros(static_cast<u64>(size));
  }
};

}  // namespace pg_gpu::kernel
