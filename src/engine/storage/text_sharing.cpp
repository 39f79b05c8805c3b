#include "engine/storage/text_sharing.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <thread>

#include "engine/storage/bit_packing.h"

namespace pg_gpu::engine {
namespace {

using Clock = std::chrono::steady_clock;
using device::Buffer;
using device::Lifetime;
using kernel::u32;
using kernel::u64;
using Parts = std::map<std::uint32_t, ColumnCache::Part>;

constexpr u64 most_slots = u64{1} << 30;
// A patch that is under way brings back its segment's earlier pool, so the segments are visited
// until none has done so.
constexpr int most_sweeps = 5;
constexpr std::chrono::milliseconds time_of_a_patch(20);

// Of one column.
class Sharer {
 public:
  Sharer(device::Queue& queue, Lifetime place, Parts parts)
      : queue_(queue), place_(place), parts_(std::move(parts)) {
    for (const auto& [number, part] : parts_) {
      rows_ += part.rows;
      held_.add(*part.stored);
    }
    // Texts that fill it do not repeat enough.
    capacity_ = std::min(std::bit_ceil(rows_ + 1), most_slots);
  }
  Sharer(const Sharer&) = delete;
  Sharer& operator=(const Sharer&) = delete;
  ~Sharer() { queue_.abandon(); }

  u64 working_bytes() const { return 2 * capacity_ * sizeof(u64); }

  // False if that would save too little.
  bool collect() {
    slots_ = queue_.allocate_cleared(capacity_ * sizeof(u64));
    offsets_ = queue_.allocate((capacity_ + 1) * sizeof(u64), Lifetime::work);
    queue_.clear(offsets_.data<u64>() + capacity_, sizeof(u64));
    u64 code_bytes = 0;
    for (const auto& [number, part] : parts_) {
      queue_.for_each_row(
          kernel::CollectTexts{part.stored->codes(), set(), offsets_.data<u64>(), queue_.status()},
          part.rows);
      kernel::Status status{};  // Taking it would reset the sum of sizes.
      queue_.download(&status, queue_.status(), sizeof status);
      queue_.wait();
      if (status.faults != 0) return false;
      code_bytes += part.stored->values.size();
    }
    queue_.download(&texts_, offsets_.data<u64>() + capacity_, sizeof texts_);
    pool_bytes_ = queue_.take_status().produced;
    const u64 new_code_bytes = rows_ * column::code_width({0, pool_bytes_, true});
    const u64 new_bytes = pool_bytes_ + std::max(new_code_bytes, code_bytes);
    // Having a few more in the pool lets them be grouped by their addresses again.
    return pool_bytes_ != 0 && (new_bytes + held_.loose() / 3 <= held_.all() + code_bytes ||
                                held_.loose() < held_.all() / 8);
  }

  u64 loose_bytes() const { return held_.loose(); }
  u64 pool_bytes() const { return pool_bytes_; }

  void fill_pool() {
    pool_ = queue_.allocate(pool_bytes_, place_);
    queue_.for_each_row(kernel::PoolTexts{set(), offsets_.data<u64>(), pool_.address()}, capacity_);
    queue_.wait();
    offsets_ = {};
    parts_.clear();
  }

  bool is_done(const StoredColumn& column) const {
    return column.shared_texts.address() == pool_.address();
  }

  // Null if the pool has too little of it.
  ColumnPointer pointing_into_pool(const ColumnCache::Part& part) {
    const StoredColumn& old = *part.stored;
    std::vector<Buffer> blocks{old.shared_texts, old.texts};
    blocks.insert(blocks.end(), old.earlier_texts.begin(), old.earlier_texts.end());
    const Buffer codes = queue_.allocate(part.rows * sizeof(u64), Lifetime::work);
    const column::Range& old_range = old.layout.values.range;
    column::Range range{pool_.address(), pool_.address() + pool_.size() - 1, old_range.has_nulls};
    const u32 used = write_codes(part, blocks, range, codes);
    // A segment that has been loaded since would keep all its texts, and another pool is not its
    // own.
    if ((used & 1) != 0 || (used != 0 && !old.shares_texts() && !old.taken_text_bytes))
      return nullptr;

    StoredColumn fresh = old;
    fresh.shared_texts = pool_;
    fresh.distinct_texts = texts_;
    fresh.texts = {};
    fresh.taken_text_bytes = nullptr;
    fresh.earlier_texts.clear();
    for (std::size_t i = 1; i < blocks.size(); ++i) {
      if ((used >> i & 1) != 0) fresh.earlier_texts.push_back(blocks[i]);
    }
    if (used != 0) {
      range = {std::min(range.min, old_range.min), std::max(range.max, old_range.max),
               range.has_nulls};
      write_codes(part, blocks, range, codes);
    }
    // No narrower, or the next query would have to widen it as far as the others.
    const std::uint8_t width = std::max(old.layout.values.width, column::code_width(range));
    fresh.layout.values = stored_part(queue_, place_, range, width);
    fresh.values = queue_.allocate(bytes_of(fresh.layout.values, part.rows), place_);
    queue_.copy_codes({{{0, codes.data(), fresh.values.data(), 0, 0, part.rows, 64,
                         fresh.layout.values.bits()}}});
    queue_.wait();
    return std::make_shared<const StoredColumn>(std::move(fresh));
  }

 private:
  kernel::TextSet set() const { return {slots_.data<u64>(), capacity_}; }

  // Returns a bit for each of `blocks` that some row goes on pointing into.
  u32 write_codes(const ColumnCache::Part& part, const std::vector<Buffer>& blocks,
                  const column::Range& range, const Buffer& codes) {
    static_assert(StoredColumn::most_earlier_texts + 3 <= kernel::PointIntoPool::most_blocks);
    const Buffer bits = queue_.allocate_cleared(sizeof(u32));
    kernel::PointIntoPool step{
        part.stored->codes(), set(), {}, codes.data<u64>(), static_cast<u64>(range.min - 1),
        bits.data<u32>()};
    for (std::size_t i = 0; i < blocks.size(); ++i)
      step.blocks[i] = {blocks[i].address(), blocks[i].size()};
    queue_.for_each_row(step, part.rows);
    u32 used = 0;
    queue_.download(&used, bits.data(), sizeof used);
    queue_.wait();
    return used;
  }

  device::Queue& queue_;
  Lifetime place_;
  Parts parts_;  // Until the pool has their texts.
  TextBytes held_;
  u64 rows_ = 0;
  u64 capacity_ = 0;
  u64 pool_bytes_ = 0;
  u64 texts_ = 0;
  Buffer slots_;
  Buffer offsets_;
  Buffer pool_;
};

void replace_segments(ColumnCache& cache, const ColumnCache::Holding& column, Lifetime place,
                      Sharer& sharer) {
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    bool has_replaced = false;
    for (std::uint32_t number = 0; number < cache.segment_count(*column.table); ++number) {
      const ColumnCache::Part part = cache.plain_texts(column, place, number);
      if (!part.stored || sharer.is_done(*part.stored)) continue;
      if (ColumnPointer fresh = sharer.pointing_into_pool(part)) {
        cache.replace(*column.table, number, part.stored, std::move(fresh));
        has_replaced = true;
      }
    }
    if (!has_replaced) return;
    std::this_thread::sleep_for(time_of_a_patch);
  }
}

}  // namespace

// Scattered texts are too slow to read over a bus.
Lifetime TextSharing::place() const {
  return budgets_.has_two_tiers ? Lifetime::cache : Lifetime::host_cache;
}

std::vector<ColumnCache::Holding> TextSharing::due_columns(const ColumnCache::Table* only) {
  auto columns = cache_.with_loose_texts(place(), only != nullptr);
  std::erase_if(columns, [&](const auto& each) { return only && each.table.get() != only; });
  return columns;
}

bool TextSharing::share(device::Queue& queue, const ColumnCache::Table* only) {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock()) {
    if (due_columns(only).empty()) return true;
    std::this_thread::sleep_for(time_of_a_patch);
    queue.wait();  // Which throws once the run is cancelled.
  }
  bool has_tried_all = true;
  for (const ColumnCache::Holding& column : due_columns(only))
    has_tried_all = share_column(queue, column) && has_tried_all;
  return has_tried_all;
}

bool TextSharing::share_column(device::Queue& queue, const ColumnCache::Holding& column) {
  // No query should lack memory for this, and no column give way.
  const auto has_room = [&](Lifetime lifetime, u64 bytes) {
    return bytes <= budgets_.of(lifetime).available() / 2;
  };
  Parts parts;
  for (std::uint32_t number = 0; number < cache_.segment_count(*column.table); ++number) {
    if (auto part = cache_.plain_texts(column, place(), number); part.stored)
      parts.emplace(number, std::move(part));
  }
  const WorkingMemory::Use use(memory_);
  Sharer sharer(queue, place(), std::move(parts));
  bool was_tried = false;
  const Clock::time_point started = Clock::now();
  within_memory(queue, [&] {
    if (!has_room(Lifetime::work, sharer.working_bytes())) return;
    const bool pays = sharer.collect();
    if (pays && !has_room(place(), sharer.pool_bytes())) return;
    if (pays) {
      sharer.fill_pool();
      replace_segments(cache_, column, place(), sharer);
    }
    cache_.note_sharing(column, pays ? 0 : sharer.loose_bytes(), Clock::now() - started);
    was_tried = true;
  });
  return was_tried;
}

}  // namespace pg_gpu::engine
