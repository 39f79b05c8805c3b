#pragma once

// Sorting texts under a collation is slow wherever PostgreSQL must compare them. So the order that
// a run has found is cached, and later runs only look their texts' ranks up, and merge new texts
// in.
//
// An order has its own copies of the texts, and knows them by their bytes. It says nothing of any
// row, so it can never be stale, and it serves texts that are joined, patched or computed alike.

#include <chrono>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "device/device.h"
#include "plan/type.h"
#include "protocol/messages.h"

namespace pg_gpu::engine {

// Distinct texts on a device, as the codes of kernels/row_steps/text_ranks.h.
struct TextList {
  device::Buffer codes;
  std::uint32_t size = 0;

  kernel::u64* data() const { return codes.data<kernel::u64>(); }
};

// It never changes. Its successor shares its pools.
struct TextOrder {
  TextList sorted;
  device::Buffer table;  // Of its index.
  std::vector<device::Buffer>
      pools;  // None, if it lasts no longer than the run whose texts it has.

  static std::uint32_t slots_for(std::uint32_t texts) { return texts + texts / 2 + 1; }
  static std::uint64_t table_bytes(std::uint32_t texts);
  kernel::TextIndex index() const;
  std::uint64_t bytes() const;
};
using OrderPointer = std::shared_ptr<const TextOrder>;

// Orders take at most a quarter of the cache, and give way to any column.
class TextOrders {
 public:
  explicit TextOrders(device::Budgets& budgets) : budgets_(budgets) {}

  // One run's use. It meets only the orders of its own role and tables, since the time of a sort
  // tells whether its texts were known. It holds what it has met, until the queue has ended.
  class Use {
   public:
    Use(TextOrders& orders, device::Queue& queue, protocol::Role role,
        std::set<protocol::TableKey> tables)
        : orders_(orders), queue_(queue), role_(role), tables_(std::move(tables)) {}
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

    // The most recently used ones.
    std::vector<OrderPointer> candidates(plan::Collation collation);
    void touch(const OrderPointer& order);

    // Whether an order of that many more bytes than `old` can be kept. `old` may be null.
    bool make_room(std::uint64_t bytes, const OrderPointer& old);
    device::Buffer allocate(std::uint64_t bytes);
    // The queue must have waited.
    void keep(plan::Collation collation, OrderPointer order, const OrderPointer& old);

   private:
    TextOrders& orders_;
    device::Queue& queue_;
    protocol::Role role_;
    std::set<protocol::TableKey> tables_;
    std::vector<std::shared_ptr<const void>> held_;
  };

  std::uint64_t bytes();
  // False if there is none.
  bool drop_stalest();
  void drop(const protocol::TableKey& table);

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    OrderPointer order;
    plan::Collation collation;
    protocol::Role role;
    std::set<protocol::TableKey> tables;
    Clock::time_point last_use;
  };

  device::Budgets& budgets_;
  std::mutex mutex_;
  std::vector<Entry> entries_;  // The most recently used last.
};

}  // namespace pg_gpu::engine
