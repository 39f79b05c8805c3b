#pragma once

// A group is its key words, if the table is hashed, and then its totals. Every total is one word
// for which 0 means "nothing yet", so a table is made ready by clearing it.

#include "kernels/text.h"

namespace pg_gpu::kernel {

enum class Merge : u8 { add, add_float, max, least_text, greatest_text };

KERNEL_CODE u64 merged(Merge merge, u64 total, u64 value) {
  switch (merge) {
    case Merge::add: return total + value;
    case Merge::add_float:
      return float_bits(float_of_bits(static_cast<i64>(total)) +
                        float_of_bits(static_cast<i64>(value)));
    case Merge::max: return total < value ? value : total;
    default: break;
  }
  if (total == 0 || value == 0) return total | value;
  return (compare_texts(value, total) < 0) == (merge == Merge::least_text) ? value : total;
}

KERNEL_CODE void merge_atomically(Merge merge, u64* total, u64 value) {
  if (value == 0) return;
  if (merge == Merge::add) {
    atomic_add(total, value);
    return;
  }
#ifdef __CUDACC__
  if (merge == Merge::add_float) {
    atomicAdd(reinterpret_cast<f64*>(total), float_of_bits(static_cast<i64>(value)));
    return;
  }
  if (merge == Merge::max) {
    if (load_shared(total) < value) atomicMax(total, value);
    return;
  }
#endif
  for (u64 held = load_shared(total);;) {
    const u64 wanted = merged(merge, held, value);
    if (wanted == held) return;
    const u64 found = compare_and_swap(total, held, wanted);
    if (found == held) return;
    held = found;
  }
}

template <Merge... merges>
struct Totals {
  static constexpr u32 size = sizeof...(merges);

  u64 word[size];

  // Unrolled, so that each word's merge is a constant.
  template <typename Visit>
  static KERNEL_CODE void for_each(Visit visit) {
    u32 index = 0;
    (visit(index++, merges), ...);
  }

  KERNEL_CODE void merge_in(const Totals& other) {
    for_each([&](u32 i, Merge merge) { word[i] = merged(merge, word[i], other.word[i]); });
  }

  KERNEL_CODE void merge_into_shared(u64* totals) const {
    for_each([&](u32 i, Merge merge) { merge_atomically(merge, totals + i, word[i]); });
  }
};

constexpr u32 no_group = ~0U;

// How many groups a block of a GPU's threads can keep to itself.
KERNEL_CODE constexpr u32 local_groups(u32 total_words) {
  u32 groups = 4;
  while (2 * groups * (total_words * sizeof(u64) + sizeof(u32)) <= 24 * 1024) groups *= 2;
  return groups;
}

// How many one of the host's threads does.
KERNEL_CODE constexpr u32 cached_groups(u32 total_words) { return total_words <= 7 ? 4096 : 256; }

// A table with a run of occupied places this long counts as full. Runs are longer in larger tables,
// which also cost more to give up.
KERNEL_CODE u32 longest_probe(u64 capacity) { return capacity <= 1 << 20 ? 64 : 256; }

// A key of a hashed table. None of its words is 0.
template <u32 words>
struct Key {
  u64 word[words];

  KERNEL_CODE u64 operator[](u32 index) const { return word[index]; }
};

template <typename Key>
KERNEL_CODE u64 hash_key(u32 words, const Key& key) {
  u64 hash = 0;
  for (u32 i = 0; i < words; ++i) hash = mix(hash, key[i]);
  return hash;
}

// With no key words, a group's number is its key.
class GroupTable {
 public:
  KERNEL_CODE GroupTable(const Launch& launch, u32 key_words, u32 total_words)
      : groups_(launch.groups),
        status_(launch.status),
        capacity_(static_cast<u32>(launch.capacity)),
        key_words_(key_words),
        group_words_(key_words + total_words) {}

  KERNEL_CODE u32 capacity() const { return capacity_; }
  KERNEL_CODE u64* totals_of(u64 group) const {
    return groups_ + group * group_words_ + key_words_;
  }

  // Finds or makes the group of a key, with no lock. Two keys may race for one place, word by word;
  // but no word changes twice, so the place ends as the key of whoever set its last word, and the
  // other moves on.
  template <typename Key>
  KERNEL_CODE u32 find(const Key& key) const {
    const u64 hash = hash_key(key_words_, key);
    for (u32 step = 0; step < longest_probe(capacity_); ++step) {
      const u32 group = (static_cast<u32>(hash) + step) & (capacity_ - 1);
      u64* held = groups_ + u64{group} * group_words_;
      bool mine = true;
      for (u32 i = 0; i < key_words_; ++i) mine = mine && claim(held + i, key[i]) == key[i];
      if (mine) return group;
      // In a table that is full, all threads' searches are long, and all are in vain.
      if (step % 16 == 15 && (load_shared(&status_->faults) & table_full) != 0) return no_group;
    }
    atomic_or(&status_->faults, table_full);
    return no_group;
  }

 private:
  u64* groups_;
  Status* status_;
  u32 capacity_;
  u32 key_words_;
  u32 group_words_;
};

// The same, for a compiled kernel. It keeps no copy of the widths, so they stay constants.
template <typename Totals, u32 key_words>
class FixedGroupTable {
 public:
  KERNEL_CODE explicit FixedGroupTable(const Launch& launch) : launch_(launch) {}

  KERNEL_CODE u32 find(const Key<key_words + (key_words == 0)>& key) const {
    return table().find(key);
  }

 protected:
  KERNEL_CODE GroupTable table() const { return {launch_, key_words, Totals::size}; }

 private:
  const Launch& launch_;
};

// Sets of keys, for DISTINCT. Both tell just one caller that its key is new.

KERNEL_CODE bool is_new_bit(u64 bitmap, u64 key) {
  u32* word = at_address<u32>(bitmap) + key / 32;
  const u32 bit = 1U << key % 32;
  return (load_shared(word) & bit) == 0 && (atomic_or(word, bit) & bit) == 0;
}

// Places are claimed as in GroupTable::find.
template <typename Key>
KERNEL_CODE bool is_new_key(u64 set, u64 capacity, u32 words, const Key& key, u32& faults) {
  const u64 hash = hash_key(words, key);
  for (u32 step = 0; step < longest_probe(capacity); ++step) {
    u64* held = at_address<u64>(set) + ((hash + step) & (capacity - 1)) * words;
    bool mine = true;
    for (u32 i = 0; i + 1 < words; ++i) mine = mine && claim(held + i, key[i]) == key[i];
    if (!mine) continue;
    u64 last = load_shared(held + words - 1);
    if (last == 0) last = compare_and_swap(held + words - 1, 0, key[words - 1]);
    if (last == 0 || last == key[words - 1]) return last == 0;
  }
  faults |= set_full;
  return false;
}

// One address for all equal texts, so that they can be grouped as integers; 0 if the set is full.
KERNEL_CODE u64 intern(u64 set, u64 capacity, u64 text) {
  const u64 hash = hash_text(text);
  for (u32 step = 0; step < longest_probe(capacity); ++step) {
    const u64 held = claim(at_address<u64>(set) + ((hash + step) & (capacity - 1)), text);
    if (equal_texts(held, text)) return held;
  }
  return 0;
}

}  // namespace pg_gpu::kernel
