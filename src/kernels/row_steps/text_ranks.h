#pragma once

// Steps that put texts in order and find their ranks. A text is its code in a column that a
// pipeline has written: its address plus one, or 0 for NULL.

#include "kernels/characters.h"

namespace pg_gpu::kernel {

KERNEL_CODE u64 address_of_code(u64 code) { return code == 0 ? 0 : code - 1; }

// The sort key of each text. Its first word says whether it has a doubtful character, and the
// others have its weights.
struct WeightWords {
  static constexpr u32 weights_of_a_word = 4;

  u64* all;  // One array after the other.
  u32 words;
  u32 rows;

  KERNEL_CODE u64& at(u32 word, u32 row) const { return all[u64{word} * rows + row]; }
};

struct WeighTexts {
  static constexpr const char* name = "weigh";

  const u64* codes;
  CharacterMap map;
  WeightWords key;

  KERNEL_CODE void operator()(u32 row) const {
    Weights weights(text_at(address_of_code(codes[row])), 0, map);
    bool is_doubtful = false;
    for (u32 word = 1; word < key.words; ++word) {
      u64 packed = 0;
      for (u32 i = 0; i < WeightWords::weights_of_a_word; ++i) {
        const u32 weight = weights.take();
        is_doubtful = is_doubtful || weight == CharacterMap::doubtful;
        packed = packed << 16 | weight;
      }
      key.at(word, row) = packed;
    }
    key.at(0, row) = is_doubtful || weights.is_doubt_next() ? 1 : 0;
  }
};

// Is called for each place in the order of the keys. Of texts whose weights tie, only the first is
// decided. Status::produced counts the others.
struct MarkUndecided {
  static constexpr const char* name = "mark the undecided of";

  WeightWords key;
  const u32* order;
  u64* marked;  // The place, with a bit above it if it is undecided.
  Status* status;

  KERNEL_CODE void operator()(u32 place) const {
    const u32 row = order[place];
    bool ties = place != 0;
    for (u32 word = key.words - 1; ties && word != 0; --word)
      ties = key.at(word, row) == key.at(word, order[place - 1]);
    const bool is_undecided = ties || key.at(0, row) != 0;
    marked[place] = u64{is_undecided} << 32 | place;
    if (is_undecided) atomic_add(&status->produced, 1);
  }
};

// For each text, how many of the sorted ones surely come before it, and how many may.
struct BoundPlaces {
  static constexpr const char* name = "bound the places of";

  const u64* texts;
  const u64* sorted;
  u32 sorted_count;
  CharacterMap map;  // At address 0, for the order of bytes.
  u32* least;
  u32* most;

  KERNEL_CODE void operator()(u32 row) const {
    const u64 text = address_of_code(texts[row]);
    least[row] = search(text, 0, false);
    most[row] = map.address == 0 ? least[row] : search(text, least[row], true);
  }

  KERNEL_CODE u32 search(u64 text, u32 first, bool passes_undecided) const {
    for (u32 end = sorted_count; first < end;) {
      const u32 middle = first + (end - first) / 2;
      const u64 other = address_of_code(sorted[middle]);
      const i32 order = map.address == 0 ? compare_texts(other, text)
                                         : compare_all_weights(text_at(other), text_at(text), map);
      if (order < 0 || (passes_undecided && order == undecided)) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    return first;
  }
};

// Is called for each text of both sorted lists.
struct MergeTexts {
  static constexpr const char* name = "merge";

  const u64* old_texts;
  const u64* new_texts;
  const u32* places;  // For each new text, how many old ones come before it.
  u32 new_count;
  u64* merged;

  KERNEL_CODE void operator()(u32 row) const {
    if (row < new_count) {
      merged[places[row] + row] = new_texts[row];
      return;
    }
    const u32 old = row - new_count;
    u32 before = 0;
    for (u32 end = new_count; before < end;) {
      const u32 middle = before + (end - before) / 2;
      if (places[middle] <= old) {
        before = middle + 1;
      } else {
        end = middle;
      }
    }
    merged[old + before] = old_texts[old];
  }
};

// A hash table of texts, which always has a free slot. A slot has a text's code, and a few bits of
// its hash above. The ranks lie beside the slots, so that no read of one waits for another read.
struct TextIndex {
  static constexpr u32 code_bits = 58;
  static constexpr u32 no_slot = ~0U;

  u64* slots;
  u32* ranks;
  u32 capacity;

  KERNEL_CODE u32 first_slot(u64 hash) const { return u64{u32(hash)} * capacity >> 32; }
  KERNEL_CODE u32 next_slot(u32 slot) const { return slot + 1 == capacity ? 0 : slot + 1; }
  static KERNEL_CODE u64 tag_of(u64 hash) { return hash >> code_bits << code_bits; }
  static KERNEL_CODE bool is_entry_of(u64 entry, u64 hash, u64 code) {
    return tag_of(entry) == tag_of(hash) && equal_texts((entry ^ tag_of(hash)) - 1, code - 1);
  }

  // Its rank plus one, or 0.
  KERNEL_CODE u32 find(u64 code) const {
    const u64 hash = hash_text(code - 1);
    for (u32 slot = first_slot(hash);; slot = next_slot(slot)) {
      const u64 entry = load(slots + slot);
      if (entry == 0) return 0;
      if (is_entry_of(entry, hash, code)) return load(ranks + slot) + 1;
    }
  }

  // Returns its slot; or `no_slot`, if an equal text has one.
  KERNEL_CODE u32 insert(u64 code) const {
    const u64 hash = hash_text(code - 1);
    for (u32 slot = first_slot(hash);; slot = next_slot(slot)) {
      u64 entry = load_shared(slots + slot);
      if (entry == 0) entry = compare_and_swap(slots + slot, 0, tag_of(hash) | code);
      if (entry == 0) return slot;
      if (is_entry_of(entry, hash, code)) return no_slot;
    }
  }
};

struct IndexTexts {
  static constexpr const char* name = "index";

  const u64* sorted;
  TextIndex index;

  KERNEL_CODE void operator()(u32 rank) const {
    if (const u32 slot = index.insert(sorted[rank]); slot != TextIndex::no_slot)
      index.ranks[slot] = rank;
  }
};

// Counts how many texts of a sample an index has. Any might have the empty one.
struct CountIndexed {
  static constexpr const char* name = "look for";

  const u64* codes;
  u32 stride;
  TextIndex index;
  u64* counts;  // Of those that it lacks, and of those that it has.

  KERNEL_CODE void operator()(u32 row) const {
    const u64 code = codes[u64{row} * stride];
    if (text_at(address_of_code(code)).length != 0)
      atomic_add(counts + (index.find(code) != 0 ? 1 : 0), 1);
  }
};

// Writes each row's rank plus one, or 0 for NULL. Status::produced counts the rows that get 0
// because the index lacks their texts.
struct FindRanks {
  static constexpr const char* name = "rank";

  const u64* codes;
  TextIndex index;
  u32* ranks;
  Status* status;

  KERNEL_CODE void operator()(u32 row) const {
    ranks[row] = codes[row] == 0 ? 0 : index.find(codes[row]);
    if (ranks[row] == 0 && codes[row] != 0) atomic_add(&status->produced, 1);
  }
};

// Lists the distinct texts of the rows that have no rank. Status::produced counts them.
struct ListUnranked {
  static constexpr const char* name = "list the unranked of";

  const u64* codes;
  TextIndex seen;  // With no ranks.
  const u32* ranks;
  u64* listed;
  Status* status;

  KERNEL_CODE void operator()(u32 row) const {
    if (ranks[row] == 0 && codes[row] != 0 && seen.insert(codes[row]) != TextIndex::no_slot)
      listed[atomic_add(&status->produced, 1)] = codes[row];
  }
};

}  // namespace pg_gpu::kernel
