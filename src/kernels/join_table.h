#pragma once

// A join table finds the rows of a key, which is one integer below 2^62. Rows are numbered from 1.
//
// Each key has a place. Where keys are dense that is the key itself, and a bitmap says which are
// there. Otherwise it is a slot of a hash table, with a Bloom filter in front. Either bitmap is
// small enough to stay in the cache and to be tested during a scan. An array has the first row of
// each place, unless the rows themselves lie at their places. Further rows of a key are chained.

#include "kernels/intrinsics.h"

namespace pg_gpu::kernel {

// Of a row that nothing can match.
constexpr u64 no_key = ~u64{0};

// A slot holds its key plus one, or 0. Two are read at once, and the first is filled first. Once
// all are, the bytes above the key may take a narrow row, which is then read with no further miss.
struct alignas(16) SlotPair {
  u64 first;
  u64 second;
};

KERNEL_CODE u64 join_hash(u64 key) { return (key ^ key >> 29) * 0x9e3779b97f4a7c15; }

// A hashed key has two bits of one word. `shift` leaves as many bits as number the words.
KERNEL_CODE u32 filter_bits(u64 hash) { return 1U << (hash >> 27 & 31) | 1U << (hash >> 32 & 31); }

KERNEL_CODE bool in_filter(u64 bitmap, u64 shift, u64 key) {
  const u64 hash = join_hash(key);
  return (~element<u32>(bitmap, hash >> shift) & filter_bits(hash)) == 0;
}

// The key's place plus one, or 0. Here `shift` leaves as many bits as number the pairs.
KERNEL_CODE u32 find_hashed(u64 slots, u64 shift, u64 key_mask, u64 key) {
  const u32 mask = ~u64{0} >> shift;
  for (u32 index = join_hash(key) >> shift;; index = (index + 1) & mask) {
    const SlotPair pair = element<SlotPair>(slots, index);
    if ((pair.first & key_mask) == key + 1) return 2 * index + 1;
    if ((pair.second & key_mask) == key + 1) return 2 * index + 2;
    if (pair.second == 0) return 0;
  }
}

// A byte for each row of a table, which says that some row of the other side has met it.
KERNEL_CODE bool is_marked(u64 marks, u32 place) {
  return load_shared(at_address<u8>(marks) + place) != 0;
}

KERNEL_CODE bool mark(u64 marks, u32 place) {
  at_address<u8>(marks)[place] = 1;
  return true;
}

KERNEL_CODE void raise_flag(Status* status) {
  if (load_shared(&status->produced) == 0) compare_and_swap(&status->produced, 0, 1);
}

struct JoinRows {
  u64* places;      // Keys, until the rows are inserted.
  u32* first_rows;  // Null if they can wait. Only places that are in use are written.
  u32* next_rows;   // Null if any row of a key will do.
  Status* status;   // Its `produced` is set if some key has several rows.

  // A row that is not the first of its key is marked for LinkRepeated.
  KERNEL_CODE void add(u32 row, bool repeated) const {
    if (next_rows != nullptr) next_rows[row] = repeated ? 1 : 0;
    if (repeated) return raise_flag(status);
    if (first_rows != nullptr && places[row] != no_key) first_rows[places[row]] = row + 1;
  }
};

struct InsertDense {
  static constexpr const char* name = "index";

  JoinRows rows;
  u32* bitmap;

  KERNEL_CODE void operator()(u32 row) const {
    const u64 key = rows.places[row];
    if (key == no_key) return rows.add(row, false);
    u32* word = &bitmap[key / 32];
    const u32 bit = 1U << key % 32;
    rows.add(row, (load_shared(word) & bit) != 0 || (atomic_or(word, bit) & bit) != 0);
  }
};

struct InsertHashed {
  static constexpr const char* name = "hash";

  JoinRows rows;
  u32* bitmap;  // Or null.
  u64 bitmap_shift;
  u64* slots;
  u64 pair_shift;

  KERNEL_CODE void operator()(u32 row) const {
    const u64 key = rows.places[row];
    if (key == no_key) return rows.add(row, false);
    const u64 hash = join_hash(key);
    const u64 mask = ~u64{0} >> (pair_shift - 1);
    for (u64 place = (hash >> pair_shift) * 2;; place = (place + 1) & mask) {
      u64 held = load_shared(slots + place);
      if (held == 0) held = compare_and_swap(slots + place, 0, key + 1);
      if (held != 0 && held != key + 1) continue;
      if (held == 0 && bitmap != nullptr)
        atomic_or(&bitmap[hash >> bitmap_shift], filter_bits(hash));
      rows.places[row] = place;
      return rows.add(row, held != 0);
    }
  }
};

// For rows that were inserted with no `first_rows`.
struct NoteFirstRows {
  static constexpr const char* name = "note the first of";

  JoinRows rows;

  KERNEL_CODE void operator()(u32 row) const {
    if (rows.next_rows == nullptr || rows.next_rows[row] == 0) rows.add(row, false);
  }
};

struct LinkRepeated {
  static constexpr const char* name = "link";

  JoinRows rows;

  KERNEL_CODE void operator()(u32 row) const {
    if (rows.next_rows[row] == 0) return;
    rows.next_rows[row] = atomic_exchange(&rows.first_rows[rows.places[row]], row + 1);
  }
};

// Sets Status::produced if a key comes `often` times among the rows that lie `stride` apart.
struct FindCommonKey {
  static constexpr const char* name = "look for a common key in";

  struct Tally {
    u64 key;  // Plus one.
    u64 rows;
  };

  const u64* places;
  Tally* tallies;  // Cleared, and more than the samples.
  u32 mask;
  u32 stride;
  u32 often;
  Status* status;

  KERNEL_CODE void operator()(u32 sample) const {
    const u64 own = places[u64{sample} * stride];
    if (own == no_key) return;
    u32 slot = join_hash(own) >> 40 & mask;
    while (claim(&tallies[slot].key, own + 1) != own + 1) slot = (slot + 1) & mask;
    if (atomic_add(&tallies[slot].rows, 1) + 1 >= often) raise_flag(status);
  }
};

}  // namespace pg_gpu::kernel
