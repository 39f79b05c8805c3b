#pragma once

#include "kernels/abi.h"

namespace pg_gpu::kernel {

// Copies the codes of some rows of a packed column, perhaps to a greater width or a lower base.
struct CodeCopy {
  u128 shift;  // Is added to every code but NULL's.
  const void* source;
  void* target;
  u32 rows;
  u8 source_width;  // At 0, every code is 1.
  u8 target_width;

  // Takes every `stride`th row from `first` on.
  KERNEL_CODE void operator()(u32 first, u32 stride) const {
    switch (target_width) {
      case 1: return copy_to<u8>(first, stride);
      case 2: return copy_to<u16>(first, stride);
      case 4: return copy_to<u32>(first, stride);
      case 8: return copy_to<u64>(first, stride);
      default: return copy_to<u128>(first, stride);
    }
  }

 private:
  template <typename To>
  KERNEL_CODE void copy_to(u32 first, u32 stride) const {
    To* const codes = static_cast<To*>(target);
    const auto added = static_cast<To>(shift);
    const auto copy = [&, end = rows](const auto* from) {
      for (u32 row = first; row < end; row += stride)
        codes[row] = from[row] == 0 ? 0 : static_cast<To>(from[row] + added);
    };
    switch (source_width) {
      case 1: return copy(static_cast<const u8*>(source));
      case 2: return copy(static_cast<const u16*>(source));
      case 4: return copy(static_cast<const u32*>(source));
      case 8: return copy(static_cast<const u64*>(source));
      case 16: return copy(static_cast<const u128*>(source));
      default:
        for (u32 row = first; row < rows; row += stride) codes[row] = added + 1;
    }
  }
};

}  // namespace pg_gpu::kernel
