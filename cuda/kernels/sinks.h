#pragma once

// Where a pipeline's rows end, on a GPU. Every thread of a block makes a sink and finishes it. Any
// subset of a warp may be handing it rows, after which the whole warp calls `settle`.

#include "kernels/group_table.h"
#include "kernels/shape.h"

namespace pg_gpu::kernel {

constexpr u32 all_lanes = ~0U;

KERNEL_CODE u32 lane() { return threadIdx.x % warp_lanes; }

KERNEL_CODE u64 merged_over_warp(Merge merge, u64 value) {
  for (u32 distance = warp_lanes / 2; distance > 0; distance /= 2) {
    value = merged(merge, value, __shfl_xor_sync(all_lanes, value, distance));
  }
  return value;
}

// All warps reserve their places from one counter, which serves about one of them in a nanosecond.
// So a warp first gathers rows in shared memory.
template <typename Output>
class RowSink {
 public:
  KERNEL_CODE RowSink(const Launch& launch, const u64* arguments)
      : launch_(launch), arguments_(arguments) {}

  // Returns faults, as `settle` does.
  KERNEL_CODE u32 append(const Output& output) {
    if (is_holding_ || room == 0) return write_at_once(output);
    held_ = output;
    is_holding_ = true;
    return 0;
  }

  KERNEL_CODE u32 settle() {
    if constexpr (room == 0) return 0;
    const u32 holders = __ballot_sync(all_lanes, is_holding_);
    if (is_holding_) gathered()[count_ + rank_among(holders)] = held_;
    is_holding_ = false;
    count_ += __popc(holders);
    // A LIMIT must hear of each row, to end the scan early.
    const bool is_limited = launch_.row_limit <= launch_.capacity;
    return count_ + warp_lanes > room || is_limited ? flush() : 0;
  }

  KERNEL_CODE void finish() { flush(); }

 private:
  static constexpr u32 warp_bytes = 2560;
  static constexpr u32 room = sizeof(Output) * warp_lanes * 2 > warp_bytes
                                  ? 0
                                  : warp_bytes / sizeof(Output);

  static KERNEL_CODE Output* gathered() {
    __shared__ Output rows[block_threads / warp_lanes][room + 1];
    return rows[threadIdx.x / warp_lanes];
  }

  static KERNEL_CODE u32 rank_among(u32 lanes) { return __popc(lanes & ((1U << lane()) - 1)); }

  KERNEL_CODE u64 reserve(u32 lanes, u32 count) const {
    u64 first = 0;
    if (rank_among(lanes) == 0) first = atomic_add(&launch_.status->produced, count);
    return __shfl_sync(lanes, first, __ffs(static_cast<int>(lanes)) - 1);
  }

  KERNEL_CODE u32 write(const Output& output, u64 row) const {
    if (row < launch_.capacity) output.store(arguments_, row);
    return row >= launch_.row_limit ? u32{enough_rows} : 0;
  }

  KERNEL_CODE u32 write_at_once(const Output& output) const {
    const u32 present = __activemask();
    return write(output, reserve(present, __popc(present)) + rank_among(present));
  }

  KERNEL_CODE u32 flush() {
    if (room == 0 || count_ == 0) return 0;
    const u64 first = reserve(all_lanes, count_);
    __syncwarp();
    u32 faults = 0;
#pragma unroll 1
    for (u32 i = lane(); i < count_; i += warp_lanes) faults |= write(gathered()[i], first + i);
    __syncwarp();
    count_ = 0;
    return faults;
  }

  const Launch& launch_;
  const u64* arguments_;
  Output held_;
  bool is_holding_ = false;
  u32 count_ = 0;
};

// An aggregate with no keys, in registers.
template <typename Totals>
class TotalSink {
 public:
  KERNEL_CODE TotalSink(const Launch& launch, const u64* /*arguments*/) : shared_(launch.groups) {}

  KERNEL_CODE void update(const Totals& row) { totals_.merge_in(row); }
  static KERNEL_CODE u32 settle() { return 0; }

  KERNEL_CODE void finish() {
    Totals::for_each(
        [&](u32 i, Merge merge) { totals_.word[i] = merged_over_warp(merge, totals_.word[i]); });
    if (lane() == 0) totals_.merge_into_shared(shared_);
  }

 private:
  u64* shared_;
  Totals totals_ = {};
};

// The totals that a block keeps in shared memory. If all groups fit, it keeps up to a copy for each
// lane, so that lanes do not collide. If not, an entry serves the first group that asks for it,
// which frequent groups are likely to be, and other groups go to the table itself.
struct BlockTotals {
  static constexpr u32 no_entry = ~0U;

  u64* totals;  // For each word, `room` entries.
  u32* groups;  // Whose each entry is.
  u32 room;     // A power of two.

  KERNEL_CODE u32 copies_for(u64 groups_in_all) const {
    u32 copies = 1;
    while (copies < warp_lanes && 2 * copies * groups_in_all <= room) copies *= 2;
    return copies;
  }

  KERNEL_CODE void clear(u32 words) const {
#pragma unroll 1
    for (u32 i = threadIdx.x; i < room; i += block_threads) {
      groups[i] = no_group;
      for (u32 word = 0; word < words; ++word) totals[word * room + i] = 0;
    }
    __syncthreads();
  }

  // Several entries are tried, since one frequent group without any would slow the whole kernel.
  // Most rows find all four taken by others, with one read.
  KERNEL_CODE u32 entry_for(u32 group) const {
    const u32 first = group * 4 & (room - 1);
    // An entry never changes its owner, so a stale read can only say that it has none.
    const uint4 owners = *reinterpret_cast<const uint4*>(&groups[first]);
    if (owners.x == group) return first;
    if (owners.y == group) return first + 1;
    if (owners.z == group) return first + 2;
    if (owners.w == group) return first + 3;
#pragma unroll 1
    for (u32 entry = first; owners.w == no_group && entry < first + 4; ++entry) {
      const u32 owner = atomicCAS(&groups[entry], no_group, group);
      if (owner == no_group || owner == group) return entry;
    }
    return no_entry;
  }

  KERNEL_CODE void merge_in(u32 word, Merge merge, u32 entry, u64 value) const {
    if (merge != Merge::add) {
      merge_atomically(merge, &totals[word * room + entry], value);
      return;
    }
    const u32 low = static_cast<u32>(value);
    const u32 carry = atomicAdd(halves(word) + entry, low) > ~low ? 1 : 0;
    const u32 high = static_cast<u32>(value >> 32) + carry;
    if (high != 0) atomicAdd(halves(word) + room + entry, high);
  }

  KERNEL_CODE u64 total(u32 word, Merge merge, u32 entry) const {
    if (merge != Merge::add) return totals[word * room + entry];
    return u64{halves(word)[room + entry]} << 32 | halves(word)[entry];
  }

  // Shared memory adds only 32 bits natively, so a sum is kept as all low halves, then all high.
  KERNEL_CODE u32* halves(u32 word) const { return reinterpret_cast<u32*>(totals + word * room); }
};

// Neighbouring lanes that hold one group. Their totals are merged in registers, into the first.
struct LaneRun {
  bool is_first;
  u32 rest;  // How many lanes it has from this one on.

  static KERNEL_CODE LaneRun of(u32 group) {
    const u32 before = __shfl_up_sync(all_lanes, group, 1);
    const bool is_first = lane() == 0 || before != group || group == no_group;
    const u32 firsts = __ballot_sync(all_lanes, is_first);
    return {is_first,
            static_cast<u32>(__ffs(static_cast<int>((firsts >> 1 | 1U << 31) >> lane())))};
  }

  // For the distances 1, 2, 4 and so on, as long as some run is longer.
  KERNEL_CODE bool is_any_longer_than(u32 distance) const {
    return __any_sync(all_lanes, distance < rest);
  }
  KERNEL_CODE u64 merged_at(u32 distance, Merge merge, u64 value) const {
    const u64 other = __shfl_down_sync(all_lanes, value, distance);
    return distance < rest ? merged(merge, value, other) : value;
  }
};

template <typename Totals, u32 key_words, bool few_groups>
class GroupSink : public FixedGroupTable<Totals, key_words> {
 public:
  KERNEL_CODE GroupSink(const Launch& launch, const u64* /*arguments*/)
      : FixedGroupTable<Totals, key_words>(launch),
        copies_(few_groups ? local().copies_for(launch.capacity) : 1) {
    local().clear(Totals::size);
  }

  KERNEL_CODE void update(u32 group, const Totals& row) {
    if constexpr (few_groups) {
      merge_locally(group * copies_ + (lane() & (copies_ - 1)), row);
    } else if (group == held_group_) {
      held_.merge_in(row);
    } else {
      let_go();
      held_group_ = group;
      held_ = row;
    }
  }

  KERNEL_CODE u32 settle() {
    if constexpr (!few_groups) {
      merge_runs();
      let_go();
    }
    return 0;
  }

  KERNEL_CODE void finish() {
    __syncthreads();
#pragma unroll 1
    for (u32 i = threadIdx.x; i < room / copies_; i += block_threads) {
      const u32 group = few_groups ? i : local().groups[i];
      if (group == no_group) continue;
      Totals totals = {};
#pragma unroll 1
      for (u32 entry = i * copies_; entry < (i + 1) * copies_; ++entry) {
        Totals::for_each([&](u32 word, Merge merge) {
          totals.word[word] = merged(merge, totals.word[word], local().total(word, merge, entry));
        });
      }
      // Entries past the last group hold zeros, which touch nothing.
      totals.merge_into_shared(this->table().totals_of(group));
    }
  }

 private:
  static constexpr u32 room = local_groups(Totals::size);

  static KERNEL_CODE BlockTotals local() {
    __shared__ u64 totals[Totals::size * room];
    __shared__ __align__(16) u32 groups[room];
    return {totals, groups, room};
  }

  KERNEL_CODE void merge_runs() {
    const LaneRun run = LaneRun::of(held_group_);
#pragma unroll 1
    for (u32 distance = 1; run.is_any_longer_than(distance); distance *= 2) {
      Totals::for_each([&](u32 word, Merge merge) {
        held_.word[word] = run.merged_at(distance, merge, held_.word[word]);
      });
    }
    if (!run.is_first) held_group_ = no_group;
  }

  KERNEL_CODE void let_go() {
    if (held_group_ == no_group) return;
    if (const u32 entry = local().entry_for(held_group_); entry != BlockTotals::no_entry) {
      merge_locally(entry, held_);
    } else {
      held_.merge_into_shared(this->table().totals_of(held_group_));
    }
    held_group_ = no_group;
  }

  static KERNEL_CODE void merge_locally(u32 entry, const Totals& row) {
    Totals::for_each(
        [&](u32 word, Merge merge) { local().merge_in(word, merge, entry, row.word[word]); });
  }

  u32 copies_;
  u32 held_group_ = no_group;
  Totals held_ = {};
};

}  // namespace pg_gpu::kernel
