#pragma once

#include "kernels/packed_codes.h"

namespace pg_gpu::kernel {

// Copies the codes of some rows of a column, perhaps to another number of bits or a lower base.
struct CodeCopy {
  u128 shift;  // Is added to every code but NULL's.
  const void* source;
  void* target;
  u32 source_row;
  u32 target_row;
  u32 rows;
  u8 source_bits;  // At 0, every code is 1. It is 128 only if the target's are.
  u8 target_bits;

  // Takes every `stride`th row or word from `first` on.
  KERNEL_CODE void operator()(u32 first, u32 stride) const {
    switch (target_bits) {
      case 8: return copy_to<u8>(first, stride);
      case 16: return copy_to<u16>(first, stride);
      case 32: return copy_to<u32>(first, stride);
      case 64: return copy_to<u64>(first, stride);
      case 128: return copy_to<u128>(first, stride);
      default: return pack(first, stride);
    }
  }

 private:
  template <typename To>
  KERNEL_CODE To shifted(To code) const {
    return code == 0 ? 0 : static_cast<To>(code + static_cast<To>(shift));
  }

  KERNEL_CODE u64 any_code(u32 row) const {
    if (source_bits == 0) return 1;
    return packed_code<u64>(reinterpret_cast<u64>(source), source_bits, source_row + row);
  }

  template <typename To>
  KERNEL_CODE void copy_to(u32 first, u32 stride) const {
    const auto copy = [*this, first, stride](auto code_of) {
      To* const codes = static_cast<To*>(target) + target_row;
      for (u32 row = first; row < rows; row += stride) codes[row] = shifted<To>(code_of(row));
    };
    const auto whole = [&](auto zero) {
      copy([from = static_cast<const decltype(zero)*>(source) + source_row](u32 row) {
        return from[row];
      });
    };
    switch (source_bits) {
      case 8: return whole(u8{});
      case 16: return whole(u16{});
      case 32: return whole(u32{});
      case 64: return whole(u64{});
      case 128: return whole(u128{});
      default: return copy([this](u32 row) { return any_code(row); });
    }
  }

  KERNEL_CODE void pack(u32 first, u32 stride) const {
    const u64 begin = u64{target_row} * target_bits;
    const u64 end = begin + u64{rows} * target_bits;
    for (u64 start = (begin / 32 + first) * 32; start < end; start += u64{stride} * 32) {
      const u64 low = start < begin ? begin : start;
      const u64 high = start + 32 < end ? start + 32 : end;
      u32 bits = 0;
      for (u64 row = low / target_bits, place = row * target_bits; place < high;
           ++row, place += target_bits) {
        const u64 code = shifted(any_code(row - target_row));
        bits |= place < start ? code >> (start - place) : code << (place - start);
      }
      u32* word = static_cast<u32*>(target) + start / 32;
      if (high - low == 32) {
        *word = bits;
      } else {
        // The rest of the word is another copy's.
        atomic_and(word, ~(((1U << (high - low)) - 1) << low % 32));
        atomic_or(word, bits);
      }
    }
  }
};

}  // namespace pg_gpu::kernel
