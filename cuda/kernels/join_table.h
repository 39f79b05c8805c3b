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

// A hashed key has two bits of one word. `shift` leaves as many bits as number the words.
KERNEL_CODE u32 filter_bits(u64 hash) { return 1U << (hash >> 27 & 31) | 1U << (hash >> 32 & 31); }

KERNEL_CODE bool in_filter(u64 bitmap, u64 shift, u64 key) {
  const u64 hash = join_hash(key);
  return (~element<u32>(bitmap, hash >> shift) & filter_bits(hash)) == 0;
}

// Here, as many as number the slots.
KERNEL_CODE u32 find_hashed(u64 slots, u64 shift, u64 key) {
  const u64 mask = ~u64{0} >> shift;
  for (u64 index = join_hash(key) >> shift;; index = (index + 1) & mask) {
    const JoinSlot slot = element<JoinSlot>(slots, index);
    if (slot.key == key + 1 || slot.key == 0) return slot.first_row;
  }
}

// The steps below insert one row, and set Status::produced if some key has several.

KERNEL_CODE void note_repeated_key(Status* status) {
  if (load_shared(&status->produced) == 0) compare_and_swap(&status->produced, 0, 1);
}

// Needs no cleared `first_rows`, which may be far larger than the rows are many. A row that is not
// the first of its key is marked for LinkRepeated.
struct InsertDense {
  static constexpr const char* name = "index";

  const u64* keys;
  u32* bitmap;
  u32* first_rows;
  u32* next_rows;  // Null if any row of a key will do.
  Status* status;

  KERNEL_CODE void operator()(u32 row) const {
    const u64 key = keys[row];
    bool repeated = false;
    if (key != no_key) {
      u32* word = &bitmap[key / 32];
      const u32 bit = 1U << key % 32;
      repeated = (load_shared(word) & bit) != 0 || (atomic_or(word, bit) & bit) != 0;
      if (!repeated) first_rows[key] = row + 1;
    }
    if (next_rows != nullptr) next_rows[row] = repeated ? 1 : 0;
    if (repeated) note_repeated_key(status);
  }
};

struct LinkRepeated {
  static constexpr const char* name = "link";

  InsertDense table;

  KERNEL_CODE void operator()(u32 row) const {
    if (table.next_rows[row] == 0) return;
    table.next_rows[row] = atomic_exchange(&table.first_rows[table.keys[row]], row + 1);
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
    const u64 hash = join_hash(key);
    if (bitmap != nullptr) atomic_or(&bitmap[hash >> bitmap_shift], filter_bits(hash));
    const u64 mask = ~u64{0} >> slot_shift;
    u64 index = hash >> slot_shift;
    while (claim(&slots[index].key, key + 1) != key + 1) index = (index + 1) & mask;
    const u32 next = atomic_exchange(&slots[index].first_row, row + 1);
    next_rows[row] = next;
    if (next != 0) note_repeated_key(status);
  }
};

}  // namespace pg_gpu::kernel
