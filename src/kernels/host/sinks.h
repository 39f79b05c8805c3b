#pragma once

// Where a pipeline's rows end, on the host device. Each thread has its own sink, and shares its
// work with the others as seldom as it can.

#include "kernels/group_table.h"

namespace pg_gpu::kernel {

template <typename Output>
class RowSink {
 public:
  RowSink(const Launch& launch, const u64* arguments) : launch_(launch), arguments_(arguments) {}

  // Returns faults.
  u32 append(const Output& output) {
    held_[count_++] = output;
    return count_ == room ? flush() : 0;
  }

  void finish() { flush(); }

 private:
  static constexpr u32 room = 16384 / sizeof(Output) + 1;

  __attribute__((noinline)) u32 flush() {
    const u64 first = atomic_add(&launch_.status->produced, count_);
    const u64 end = first + count_;
    for (u64 row = first; row < end && row < launch_.capacity; ++row) {
      held_[row - first].store(arguments_, row);
    }
    count_ = 0;
    return end > launch_.row_limit ? u32{enough_rows} : 0;
  }

  const Launch& launch_;
  const u64* arguments_;
  u32 count_ = 0;
  Output held_[room];
};

// An aggregate with no keys.
template <typename Totals>
class TotalSink {
 public:
  TotalSink(const Launch& launch, const u64* /*arguments*/) : shared_(launch.groups) {}

  void update(const Totals& row) { totals_.merge_in(row); }
  void finish() const { totals_.merge_into_shared(shared_); }

 private:
  u64* shared_;
  Totals totals_ = {};
};

// Keeps recent groups to itself: all of them if they are few, and else runs and frequent ones.
template <typename Totals, u32 key_words, bool few_groups>
class GroupSink : public FixedGroupTable<Totals, key_words> {
 public:
  GroupSink(const Launch& launch, const u64* /*arguments*/)
      : FixedGroupTable<Totals, key_words>(launch),
        used_(launch.capacity < room ? launch.capacity : room) {
    for (u32 i = 0; i < used_; ++i) entries_[i].group = no_group;
  }

  void update(u32 group, const Totals& row) {
    Entry& entry = entries_[group % room];
    if (entry.group == group) {
      entry.totals.merge_in(row);
    } else {
      flush(entry);
      entry = {group, row};
    }
  }

  void finish() const {
    for (u32 i = 0; i < used_; ++i) flush(entries_[i]);
  }

 private:
  struct Entry {
    u32 group;
    Totals totals;
  };

  static constexpr u32 room = cached_groups(Totals::size);

  void flush(const Entry& entry) const {
    if (entry.group != no_group)
      entry.totals.merge_into_shared(this->table().totals_of(entry.group));
  }

  u32 used_;
  Entry entries_[room];
};

}  // namespace pg_gpu::kernel
