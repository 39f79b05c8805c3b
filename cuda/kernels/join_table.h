#pragma once

// A join table finds the rows of a key, which is one integer below 2^62. Rows are numbered from 1.
//
// A bitmap stands in front, small enough to stay in the cache and to be tested during a scan. Where
// keys are dense it is exact and indexed by the key, as is an array of first rows, which is then
// read only where the bitmap says that it was written. Otherwise both are indexed by a hash.
// Further rows of a key are chained.

#include "kernels/intrinsics.h"

namespace pg_gpu::kernel {

// Of a row that nothing can match.
constexpr u64 no_key = ~u64{0};

struct alignas(16) JoinSlot {
  u64 key;  // Plus one.
  u32 first_row;
};

KERNEL_CODE u64 join_hash(u64 key) { return (key ^ key >> 29) * 0x9e3779b97f4a7c15; }

// `shift` leaves as many bits of the hash as number the slots.
KERNEL_CODE u32 find_hashed(u64 slots, u64 shift, u64 key) {
  const u64 mask = ~u64{0} >> shift;
  for (u64 index = join_hash(key) >> shift;; index = (index + 1) & mask) {
    const JoinSlot slot = element<JoinSlot>(slots, index);
    if (slot.key == key + 1 || slot.key == 0) return slot.first_row;
  }
}

// Both insert one row, and set Status::produced if some key has several.

struct InsertDense {
  static constexpr const char* name = "index";

  const u64* keys;
  u32* bitmap;
  u32* first_rows;
  u32* next_rows;  // Null for a first try, which is right if keys are unique and clears nothing.
  Status* status;

  KERNEL_CODE void operator()(u32 row) const {
    const u64 key = keys[row];
    if (key == no_key) return;
    const u32 bit = 1U << key % 32;
    const bool repeated = (atomic_or(&bitmap[key / 32], bit) & bit) != 0;
    if (next_rows != nullptr) {
      next_rows[row] = atomic_exchange(&first_rows[key], row + 1);
    } else if (!repeated) {
      first_rows[key] = row + 1;
    }
    if (repeated && load_shared(&status->produced) == 0) compare_and_swap(&status->produced, 0, 1);
  }
};

struct InsertHashed {
  static constexpr const char* name = "hash";

  const u64* keys;
  u32* bitmap;
  u64 bitmap_shift;
  JoinSlot* slots;
  u64 slot_shift;
  u32* next_rows;
  Status* status;

  KERNEL_CODE void operator()(u32 row) const {
    const u64 key = keys[row];
    if (key == no_key) return;
    const u64 bit = join_hash(key) >> bitmap_shift;
    atomic_or(&bitmap[bit / 32], 1U << bit % 32);
    const u64 mask = ~u64{0} >> slot_shift;
    u64 index = join_hash(key) >> slot_shift;
    while (claim(&slots[index].key, key + 1) != key + 1) index = (index + 1) & mask;
    const u32 next = atomic_exchange(&slots[index].first_row, row + 1);
    next_rows[row] = next;
    if (next != 0 && load_shared(&status->produced) == 0) compare_and_swap(&status->produced, 0, 1);
  }
};

}  // namespace pg_gpu::kernel
