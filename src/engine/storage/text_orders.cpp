#include "engine/storage/text_orders.h"

#include <algorithm>
#include <ranges>

namespace pg_gpu::engine {
namespace {

constexpr std::size_t most_candidates = 16;
constexpr std::size_t most_orders = 1024;

}  // namespace

std::uint64_t TextOrder::table_bytes(std::uint32_t texts) {
  return slots_for(texts) * (sizeof(kernel::u64) + sizeof(kernel::u32));
}

kernel::TextIndex TextOrder::index() const {
  const std::uint32_t slots = slots_for(sorted.size);
  return {table.data<kernel::u64>(), table.data<kernel::u32>() + 2 * std::size_t{slots}, slots};
}

std::uint64_t TextOrder::bytes() const {
  std::uint64_t bytes = sorted.codes.size() + table.size();
  for (const device::Buffer& pool : pools) bytes += pool.size();
  return bytes;
}

TextOrders::Use::~Use() {
  if (!held_.empty()) queue_.abandon();
}

std::vector<OrderPointer> TextOrders::Use::candidates(plan::Collation collation) {
  const auto is_read = [&](const protocol::TableKey& table) { return tables_.contains(table); };
  std::vector<OrderPointer> found;
  const std::lock_guard lock(orders_.mutex_);
  for (const Entry& each : orders_.entries_ | std::views::reverse) {
    if (each.collation == collation && each.role == role_ && found.size() < most_candidates &&
        std::ranges::any_of(each.tables, is_read)) {
      found.push_back(each.order);
    }
  }
  held_.insert(held_.end(), found.begin(), found.end());
  return found;
}

void TextOrders::Use::touch(const OrderPointer& order) {
  const std::lock_guard lock(orders_.mutex_);
  std::vector<Entry>& entries = orders_.entries_;
  const auto found = std::ranges::find(entries, order, &Entry::order);
  if (found == entries.end()) return;
  found->last_use = Clock::now();
  std::rotate(found, found + 1, entries.end());
}

bool TextOrders::Use::make_room(std::uint64_t bytes, const OrderPointer& old) {
  device::Budgets& budgets = orders_.budgets_;
  const std::uint64_t share =
      budgets.has_two_tiers ? budgets.most_cached_on_device() : budgets.most_cached_on_host();
  const device::MemoryBudget& cache = budgets.of(device::Lifetime::cache);
  if (bytes + (old ? old->bytes() : 0) > share / 4) return false;
  const auto yields = [&,
                       idle = Clock::now() - protocol::RecentUsers::in_use_for](const Entry& each) {
    return each.order != old && (each.role == role_ || each.last_use < idle);
  };
  std::uint64_t all = orders_.bytes();
  const std::lock_guard lock(orders_.mutex_);
  std::vector<Entry>& entries = orders_.entries_;
  if (cache.used() + bytes > share || bytes > cache.available() / 2) return false;
  while (all + bytes > share / 4 || entries.size() >= most_orders) {
    const auto stalest = std::ranges::find_if(entries, yields);
    if (stalest == entries.end()) return false;
    all -= std::min(all, stalest->order->bytes());
    entries.erase(stalest);
  }
  return true;
}

device::Buffer TextOrders::Use::allocate(std::uint64_t bytes) {
  const device::Buffer buffer = queue_.allocate(bytes, device::Lifetime::cache);
  held_.push_back(std::make_shared<const device::Buffer>(buffer));
  return buffer;
}

void TextOrders::Use::keep(plan::Collation collation, OrderPointer order, const OrderPointer& old) {
  Entry entry{std::move(order), collation, role_, tables_, Clock::now()};
  const std::lock_guard lock(orders_.mutex_);
  std::vector<Entry>& entries = orders_.entries_;
  if (const auto found = std::ranges::find(entries, old, &Entry::order); found != entries.end()) {
    entry.tables.merge(found->tables);
    entries.erase(found);
  } else if (old) {
    return;  // Another run has extended it meanwhile, or it has been dropped.
  }
  entries.push_back(std::move(entry));
}

std::uint64_t TextOrders::bytes() {
  const std::lock_guard lock(mutex_);
  std::uint64_t all = 0;
  for (const Entry& each : entries_) all += each.order->bytes();
  return all;
}

bool TextOrders::drop_stalest() {
  const std::lock_guard lock(mutex_);
  if (entries_.empty()) return false;
  entries_.erase(entries_.begin());
  return true;
}

void TextOrders::drop(const protocol::TableKey& table) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const Entry& each) { return each.tables.contains(table); });
}

}  // namespace pg_gpu::engine
