#pragma once

// Sorted rows that look at their neighbours. Each row works by itself, in logarithmic time, so no
// partition is too large or too small to keep a device busy.

#include "kernels/group_table.h"
#include "kernels/join_table.h"

namespace pg_gpu::kernel {

// `arrays` is the address of each key word's address. Equal keys lie together.
KERNEL_CODE bool have_one_key(u64 arrays, u32 words, u32 row, u32 other) {
  for (u32 i = 0; i < words; ++i) {
    const u64 array = element<u64>(arrays, i);
    if (element<u64>(array, row) != element<u64>(array, other)) return false;
  }
  return true;
}

// How many of the `most` rows next to `row`, in the direction of `step`, have its key.
KERNEL_CODE u32 equal_neighbours(u64 arrays, u32 words, u32 row, i32 step, u32 most) {
  return reach(
      most, [&](u32 distance) { return have_one_key(arrays, words, row, row + step * distance); });
}

// Sets Status::produced if a row's key is greater than the next one's.
struct FindDisorder {
  static constexpr const char* name = "check the order of";

  u64 arrays;
  u32 words;
  Status* status;

  KERNEL_CODE void operator()(u32 row) const {
    for (u32 i = 0; i < words; ++i) {
      const u64 array = element<u64>(arrays, i);
      if (element<u64>(array, row) > element<u64>(array, row + 1)) raise_flag(status);
      if (element<u64>(array, row) != element<u64>(array, row + 1)) return;
    }
  }
};

// Where the keys of 64 neighbouring rows start and end.
struct KeyEdges {
  static constexpr u32 rows = 64;

  u64 changes;  // A bit for each row but the first, set if the row before it has another key.
  u32 first_start;
  u32 last_end;
};

// Each call fills one byte of `changes`. A GPU's threads read memory well only if their stretches
// of it are short.
struct FindKeyChanges {
  static constexpr const char* name = "find the changes in";
  static constexpr u32 rows_of_a_call = 8;

  u64 arrays;
  u32 words;
  u32 rows;
  KeyEdges* edges;

  KERNEL_CODE void operator()(u32 index) const {
    const u32 first = index * rows_of_a_call;
    u32 changes = 0;
    for (u32 i = 0; i < words; ++i) {
      const u64 array = element<u64>(arrays, i);
      for (u32 bit = 0; bit < rows_of_a_call; ++bit) {
        const u32 row = first + bit;
        if (row % KeyEdges::rows != 0 && row < rows &&
            element<u64>(array, row) != element<u64>(array, row - 1))
          changes |= 1U << bit;
      }
    }
    reinterpret_cast<u8*>(&edges[first / KeyEdges::rows].changes)[index % sizeof(u64)] = changes;
  }
};

// The rest of each KeyEdges. A first pass does every `span`th, and a second the others, which so
// need not search beyond those.
struct FindKeyEdges {
  static constexpr const char* name = "find the edges of";

  u64 arrays;
  u32 words;
  u32 rows;
  KeyEdges* edges;
  u32 span;
  bool is_first_pass;

  KERNEL_CODE void operator()(u32 call) const {
    if (!is_first_pass && call % span == 0) return;
    const u32 index = is_first_pass ? call * span : call;
    const u32 first = index * KeyEdges::rows;
    const u32 last = last_row_of(index);
    const u32 before = index / span * span;
    const u32 after = before + span;
    edges[index].first_start =
        !is_first_pass && have_one_key(arrays, words, first, before * KeyEdges::rows)
            ? edges[before].first_start
            : first - equal_neighbours(arrays, words, first, -1, first);
    edges[index].last_end =
        !is_first_pass && u64{after} * KeyEdges::rows < rows &&
                have_one_key(arrays, words, last, last_row_of(after))
            ? edges[after].last_end
            : last + 1 + equal_neighbours(arrays, words, last, 1, rows - last - 1);
  }

  KERNEL_CODE u32 last_row_of(u32 index) const {
    const u32 first = index * KeyEdges::rows;
    return rows - first < KeyEdges::rows ? rows - 1 : first + KeyEdges::rows - 1;
  }
};

KERNEL_CODE u32 start_of_key(u64 all_edges, u32 row) {
  const KeyEdges& edges = at_address<const KeyEdges>(all_edges)[row / KeyEdges::rows];
  const u64 up_to_row = edges.changes << (KeyEdges::rows - 1 - row % KeyEdges::rows);
  return up_to_row == 0 ? edges.first_start : row - leading_zeros(up_to_row);
}

KERNEL_CODE u32 end_of_key(u64 all_edges, u32 row) {
  const KeyEdges& edges = at_address<const KeyEdges>(all_edges)[row / KeyEdges::rows];
  const u64 after_row = edges.changes >> row % KeyEdges::rows >> 1;
  return after_row == 0 ? edges.last_end : row + 1 + lowest_bit(after_row);
}

// One word of an aggregate's totals, for any stretch of rows. Node i merges nodes 2i and 2i + 1,
// and the rows are the nodes from `rows` on.
struct TotalTree {
  Merge merge;
  u64 leaves;
  u64 branches;
  u64 rows;

  KERNEL_CODE u64 node(u64 index) const {
    return index < rows ? at_address<const u64>(branches)[index]
                        : element<u64>(leaves, index - rows);
  }

  KERNEL_CODE u64 total(u64 first, u64 end) const {
    u64 found = 0;
    for (first += rows, end += rows; first < end; first /= 2, end /= 2) {
      if (first % 2 == 1) found = merged(merge, found, node(first++));
      if (end % 2 == 1) found = merged(merge, found, node(--end));
    }
    return found;
  }
};

// Fills the branches from `first` on, whose children must be there.
struct GrowTree {
  static constexpr const char* name = "grow a tree of";

  TotalTree tree;
  u32 first;

  KERNEL_CODE void operator()(u32 offset) const {
    const u64 index = u64{first} + offset;
    at_address<u64>(tree.branches)[index] =
        merged(tree.merge, tree.node(2 * index), tree.node(2 * index + 1));
  }
};

}  // namespace pg_gpu::kernel
