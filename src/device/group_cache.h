#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/bytecode.h"

namespace pg_gpu::device {

// The totals that one thread of the host's interpreter keeps to itself: those of all groups if they
// are few, and else those of recent ones. A vector's words are merged one after the other, so each
// of its groups keeps an entry until the next vector. Where two want the same, one gets a spare.
class GroupCache {
 public:
  using u32 = kernel::u32;
  using u64 = kernel::u64;

  GroupCache(const kernel::Launch& launch, const kernel::Bytecode& bytecode)
      : table_(launch, bytecode.key_words, bytecode.total_words),
        merges_(bytecode.merges),
        words_(bytecode.total_words),
        room_(kernel::cached_groups(words_)),
        entries_(words_ == 0   ? 0
                 : holds_all() ? table_.capacity()
                               : room_ + kernel::tile_rows),
        totals_(entries_.size() * words_) {
    for (u32 group = 0; holds_all() && group < entries_.size(); ++group)
      entries_[group].group = group;
  }

  // Each group then has the entry with its own number.
  bool holds_all() const { return table_.capacity() <= room_; }
  u64* totals_of(u64 entry) { return totals_.data() + entry * words_; }

  void begin_vector() {
    ++vector_;
    next_spare_ = room_;
  }

  u32 entry_for(u32 group) {
    u32 entry = group & (room_ - 1);
    if (entries_[entry].group != group) {
      if (entries_[entry].vector == vector_) entry = next_spare_++;
      flush(entry);
      entries_[entry].group = group;
    }
    entries_[entry].vector = vector_;
    return entry;
  }

  void flush_all() {
    for (u32 entry = 0; entry < entries_.size(); ++entry) flush(entry);
  }

 private:
  struct Entry {
    u32 group = kernel::no_group;
    u32 vector = 0;  // The last that used it.
  };

  void flush(u32 entry) {
    if (entries_[entry].group == kernel::no_group) return;
    u64* shared = table_.totals_of(entries_[entry].group);
    u64* own = totals_of(entry);
    for (u32 word = 0; word < words_; ++word) {
      kernel::merge_atomically(merges_[word], shared + word, std::exchange(own[word], 0));
    }
  }

  kernel::GroupTable table_;
  const kernel::Merge* merges_;
  u32 words_;
  u32 room_;
  std::vector<Entry> entries_;
  std::vector<u64> totals_;
  u32 vector_ = 0;
  u32 next_spare_ = 0;
};

}  // namespace pg_gpu::device
