#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "device/device.h"
#include "engine/storage/column_cache.h"
#include "engine/storage/text_orders.h"

namespace pg_gpu::engine {

// Decides where columns lie. Whether a column is cached at all goes by its worth: its heat times
// the heap pages that each byte spares. Whether it lies on the device goes by heat alone, since
// each byte there saves one byte on the bus. What one role uses gives way to no other role's
// columns, unless those are pinned or a superuser's. Orders of texts give way before any column.
class Placement {
 public:
  using Columns = std::vector<protocol::ColumnKey>;

  Placement(ColumnCache& cache, TextOrders& orders, device::Device& device);

  // Where columns are read fastest.
  device::Lifetime best_place() const;
  // Whether a segment of `bytes` has room there, with no column giving way.
  bool fits(const ColumnCache::Table& table, const protocol::SegmentUse& use, std::uint64_t bytes);
  // Where a segment of `bytes` may go, once columns of less merit have made room; or nothing.
  std::optional<device::Lifetime> admit(const ColumnCache::Table& table, const Columns& columns,
                                        const protocol::SegmentUse& use, std::uint64_t bytes,
                                        const Merit& merit);

  // Whether the cache keeps to its shares, once the columns of `old` give way to the patched ones.
  bool allows_replacing(const Segment& old);

  // Moves columns that are about to be read to the device, as far as colder ones make room.
  void promote(const ColumnCache::Table& table, const Columns& columns, protocol::Role role);

  // For a run that lacks working memory: moves the coldest column that it can to the host.
  bool vacate();
  // For a cached column that must grow: drops the one of least worth that it can.
  bool vacate_host();

 private:
  using Holding = ColumnCache::Holding;

  bool has_room(device::Lifetime place, std::uint64_t bytes, std::uint64_t freed = 0) const;
  bool drop_lesser(device::Lifetime place, const Merit& merit, const ColumnCache::Table* table,
                   const Columns& spared);
  bool demote_colder(double heat, protocol::Role role);
  // Copies of shared pools, by the originals, which they keep from being mistaken for later ones.
  using MovedPools = std::map<const std::byte*, std::pair<device::Buffer, device::Buffer>>;
  bool move(const Holding& holding, std::uint32_t number, const ColumnPointer& stored,
            device::Lifetime place, MovedPools& pools);

  ColumnCache& cache_;
  TextOrders& orders_;
  device::Budgets& budgets_;
  std::unique_ptr<device::Queue> queue_;
  std::recursive_mutex mutex_;  // Moving a column allocates, which may call `vacate`.
  // Room that runs have needed is left to them for a while, or columns would go to and fro.
  std::chrono::steady_clock::time_point squeezed_until_;
  std::uint64_t squeezed_to_ = 0;
};

}  // namespace pg_gpu::engine
