#pragma once

// Steps that bring the distinct texts of a column into one pool, and point its rows there.

#include "kernels/group_table.h"
#include "kernels/packed_codes.h"
#include "kernels/row_steps/copies.h"

namespace pg_gpu::kernel {

// 0 for NULL.
KERNEL_CODE u64 address_in_row(const Codes& codes, u32 row) {
  const u64 code = codes.bits == 0 ? 1 : packed_code<u64>(codes, row);
  return code == 0 ? 0 : code + codes.base_low;
}

// The addresses of distinct texts, by their hashes.
struct TextSet {
  u64* texts;
  u64 capacity;  // A power of two.

  KERNEL_CODE u64 slot(u64 hash, u32 step) const { return (hash + step) & (capacity - 1); }
};

// Gives each new text a place in the pool, whose size is Status::produced. The texts that come
// first are mostly the frequent ones, which so lie together.
struct CollectTexts {
  static constexpr const char* name = "collect the texts of";

  Codes codes;
  TextSet set;
  u64* offsets;  // By slot, and then the number of texts.
  Status* status;

  KERNEL_CODE void operator()(u32 row) const {
    const u64 text = address_in_row(codes, row);
    if (text == 0) return;
    const u64 hash = hash_text(text);
    for (u32 step = 0; step < longest_probe(set.capacity); ++step) {
      const u64 slot = set.slot(hash, step);
      u64 held = load_shared(set.texts + slot);
      if (held == 0) held = compare_and_swap(set.texts + slot, 0, text);
      if (held == 0) {
        offsets[slot] = atomic_add(&status->produced, pooled_bytes(text_at(text)));
        atomic_add(offsets + set.capacity, 1);
      }
      if (held == 0 || equal_texts(held, text)) return;
    }
    atomic_or(&status->faults, set_full);
  }
};

// Is called for each slot, which then has the address of the copy.
struct PoolTexts {
  static constexpr const char* name = "pool the texts of";

  TextSet set;
  const u64* offsets;
  u64 pool;

  KERNEL_CODE void operator()(u32 slot) const {
    if (set.texts[slot] == 0) return;
    write_pooled(text_at(set.texts[slot]), at_address<u8>(pool + offsets[slot]));
    set.texts[slot] = pool + offsets[slot];
  }
};

// A text that the set lacks stays where it is, and sets the bit of its block in `used_blocks`.
struct PointIntoPool {
  static constexpr const char* name = "point into a pool";
  static constexpr u32 most_blocks = 24;

  struct Block {
    u64 address;
    u64 bytes;
  };

  Codes codes;
  TextSet set;
  Block blocks[most_blocks];
  u64* new_codes;
  u64 new_base;
  u32* used_blocks;

  KERNEL_CODE void operator()(u32 row) const {
    const u64 text = address_in_row(codes, row);
    new_codes[row] = text == 0 ? 0 : new_address(text) - new_base;
  }

  KERNEL_CODE u64 new_address(u64 text) const {
    const u64 hash = hash_text(text);
    for (u32 step = 0; step < longest_probe(set.capacity); ++step) {
      const u64 held = load(set.texts + set.slot(hash, step));
      if (held == 0) break;
      if (equal_texts(held, text)) return held;
    }
    for (u32 i = 0; i < most_blocks; ++i) {
      if (text - blocks[i].address < blocks[i].bytes) atomic_or(used_blocks, 1U << i);
    }
    return text;
  }
};

}  // namespace pg_gpu::kernel
