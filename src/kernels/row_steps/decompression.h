#pragma once

// Steps that decompress the texts of some rows; engine/storage/symbol_table.h has the format. Both
// take codes that are a text's address plus one, or 0 for NULL, and leave alone the texts that lie
// in no compressed pool.

#include "kernels/row_steps/copies.h"

namespace pg_gpu::kernel {

// A symbol is a word with its bytes from the lowest on, and their number in the highest.
constexpr u32 symbol_length_shift = 56;
constexpr u32 longest_symbol = 7;
// The code that is followed by a byte that stands for itself.
constexpr u32 escape_code = 255;

struct CompressedPools {
  struct Pool {
    u64 address;
    u64 bytes;
    const u64* symbols;
  };

  const Pool* pools;  // By their addresses.
  u32 count;

  // Null unless the text is compressed.
  KERNEL_CODE const u64* symbols_of(u64 code) const {
    const u64 address = code - 1;
    const Pool* pool = pools;
    for (u32 left = count; left > 1; left -= left / 2) {
      if (load(&pool[left / 2].address) <= address) pool += left / 2;
    }
    return address - pool->address < pool->bytes ? pool->symbols : nullptr;
  }
};

template <typename Visit>
KERNEL_CODE void for_each_symbol(Text compressed, const u64* symbols, const Visit& visit) {
  bool is_escaped = false;
  for (u32 first = 0; first < compressed.length; first += 8) {
    u64 word = compressed.word(first);
    const u32 count = compressed.length - first < 8 ? compressed.length - first : 8;
    for (u32 i = 0; i < count; ++i, word >>= 8) {
      const u32 code = word & 0xff;
      // The escape code's own symbol is empty.
      visit(is_escaped ? code | u64{1} << symbol_length_shift : load(symbols + code));
      is_escaped = !is_escaped && code == escape_code;
    }
  }
}

struct MeasureCompressed {
  static constexpr const char* name = "measure compressed texts of";

  const u64* codes;
  CompressedPools pools;
  u32* lengths;
  u32* sizes;  // In whole words, which are written faster.

  KERNEL_CODE void operator()(u32 row) const {
    sizes[row] = 0;
    const u64* symbols = pools.symbols_of(codes[row]);
    if (symbols == nullptr) return;
    u32 length = 0;
    for_each_symbol(text_at(codes[row] - 1), symbols,
                    [&](u64 symbol) { length += symbol >> symbol_length_shift; });
    lengths[row] = length;
    sizes[row] = (pooled_bytes({nullptr, length}) + 7) / 8 * 8;
  }
};

struct DecompressTexts {
  static constexpr const char* name = "decompress";

  const u64* codes;
  CompressedPools pools;
  const u32* lengths;
  i64* offsets;  // Each becomes its row's new code.
  u64 pool;

  KERNEL_CODE void operator()(u32 row) const {
    const u64* symbols = pools.symbols_of(codes[row]);
    const u64 address = pool + offsets[row];
    offsets[row] = static_cast<i64>(symbols == nullptr ? codes[row] : address + 1);
    if (symbols == nullptr) return;
    u64* next = at_address<u64>(address);
    const bool is_long = lengths[row] >= long_text_mark;
    u64 word = is_long ? u64{lengths[row]} << 8 | long_text_mark : lengths[row];
    u32 bits = is_long ? 40 : 8;
    for_each_symbol(text_at(codes[row] - 1), symbols, [&](u64 symbol) {
      const u64 bytes = symbol << 8 >> 8;
      const u32 free_bits = 64 - bits;
      word |= bytes << bits;
      bits += 8 * (symbol >> symbol_length_shift);
      if (bits < 64) return;
      *next++ = word;
      word = bytes >> free_bits;
      bits -= 64;
    });
    if (bits != 0) *next = word;
  }
};

}  // namespace pg_gpu::kernel
