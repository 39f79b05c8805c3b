#pragma once

// Steps that rank texts by their characters' primary weights. The texts are codes of a column that
// a pipeline has written: an address plus one, or 0 for NULL.

#include "kernels/characters.h"

namespace pg_gpu::kernel {

// The sort key of each row. Its first word says what kind of text it is, and the others have the
// weights.
struct WeightWords {
  enum Kind : u8 { sure, null, doubtful };
  static constexpr u32 weights_of_a_word = 4;

  u64* all;  // One array after the other.
  u32 words;
  u32 rows;

  KERNEL_CODE u64& at(u32 word, u32 row) const { return all[u64{word} * rows + row]; }

  KERNEL_CODE bool are_equal(u32 row, u32 other) const {
    for (u32 word = 1; word < words; ++word) {
      if (at(word, row) != at(word, other)) return false;
    }
    return at(0, row) == at(0, other);
  }
};

struct WeighTexts {
  static constexpr const char* name = "weigh";

  const u64* codes;
  CharacterMap map;
  WeightWords key;

  KERNEL_CODE void operator()(u32 row) const {
    Characters characters(text_at(codes[row] == 0 ? 0 : codes[row] - 1));
    bool is_doubtful = false;
    for (u32 word = 1; word < key.words; ++word) {
      u64 weights = 0;
      for (u32 i = 0; i < WeightWords::weights_of_a_word; ++i) {
        const u32 weight = characters.are_left() ? map[characters.take()] : 0;
        is_doubtful = is_doubtful || weight == CharacterMap::doubtful;
        weights = weights << 16 | weight;
      }
      key.at(word, row) = weights;
    }
    // The next one might form a contraction with the last.
    if (characters.are_left() && map[characters.take()] == CharacterMap::doubtful)
      is_doubtful = true;
    key.at(0, row) = codes[row] == 0 ? WeightWords::null
                     : is_doubtful   ? WeightWords::doubtful
                                     : WeightWords::sure;
  }
};

// Is called for each place in the order of the keys. A run is the places with one key.
struct FindRuns {
  static constexpr const char* name = "find the runs of";

  const u64* codes;
  WeightWords key;
  const u32* order;
  u32* starts;   // Of each place's run.
  u8* is_mixed;  // Cleared. At the start of a run whose texts are not all equal, or are doubtful.
  u64* sure_rows;

  KERNEL_CODE void operator()(u32 place) const {
    const u32 row = order[place];
    const auto is_in_run = [&](u32 distance) {
      return key.are_equal(row, order[place - distance]);
    };
    const u32 start = starts[place] = place - reach(place, is_in_run);
    const u64 kind = key.at(0, row);
    if (kind == WeightWords::doubtful ||
        (kind == WeightWords::sure && start != place &&
         !equal_texts(codes[row] - 1, codes[order[place - 1]] - 1))) {
      is_mixed[start] = 1;
    }
    if (kind == WeightWords::sure &&
        (place + 1 == key.rows || key.at(0, order[place + 1]) != WeightWords::sure))
      *sure_rows = place + 1;
  }
};

// Lists the places that the weights leave undecided, as far as there is room. Status::produced
// counts them.
struct ListUndecided {
  static constexpr const char* name = "list the undecided of";

  const u32* starts;
  const u8* is_mixed;
  u32* places;
  u32 room;
  Status* status;

  KERNEL_CODE void operator()(u32 place) const {
    if (is_mixed[starts[place]] == 0) return;
    if (const u64 next = atomic_add(&status->produced, 1); next < room) places[next] = place;
  }
};

// Leaves `gap` ranks free before each run, for the undecided texts. It writes codes, from 1 on.
struct RankByRuns {
  static constexpr const char* name = "rank";

  const u64* codes;
  const u32* order;
  const u32* starts;
  u64 gap;
  u64* ranks;

  KERNEL_CODE void operator()(u32 place) const {
    const u32 row = order[place];
    ranks[row] = codes[row] == 0 ? 0 : 1 + starts[place] * (gap + 1) + gap;
  }
};

}  // namespace pg_gpu::kernel
