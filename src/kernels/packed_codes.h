#pragma once

// Bit-packed codes lie end to end, lowest bit first. So an array of 1, 2, 4 or 8 bytes for each
// code is one too, and a kernel that reads packed codes takes any chunk of its column as it is.

#include "kernels/intrinsics.h"

namespace pg_gpu::kernel {

// Calls `use` with a zero of the unsigned type that has `width` bytes, up to eight.
template <typename Use>
KERNEL_CODE void with_code_type(u32 width, const Use& use) {
  switch (width) {
    case 1: return use(u8{});
    case 2: return use(u16{});
    case 4: return use(u32{});
    default: return use(u64{});
  }
}

// Reads no word that the code does not reach into.
template <typename Code>
KERNEL_CODE Code packed_code(u64 address, u32 bits, u32 row) {
  const u64 start = u64{row} * bits;
  const u32 skipped = start % 32;
  const u32* words = at_address<const u32>(address) + start / 32;
  const u32 second = skipped + bits > 32 ? load(words + 1) : 0;
  u64 code = (u64{second} << 32 | load(words)) >> skipped;
  if constexpr (sizeof(Code) > sizeof(u32)) {
    if (skipped + bits > 64) code |= u64{load(words + 2)} << (64 - skipped);
    return code & ~u64{0} >> (64 - bits);
  }
  return static_cast<u32>(code) & ~0U >> (32 - bits);
}

template <typename Code>
KERNEL_CODE Code packed_code(const Codes& codes, u32 row) {
  return packed_code<Code>(codes.address, codes.bits, row);
}

}  // namespace pg_gpu::kernel
