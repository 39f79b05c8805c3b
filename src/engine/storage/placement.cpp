#include "engine/storage/placement.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "engine/storage/storage.h"
#include "engine/storage/working_memory.h"

namespace pg_gpu::engine {
namespace {

using device::Lifetime;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes squeeze_time{1};
// Columns that are used about equally do not take each other's places.
constexpr double margin_of_heat = 2;
constexpr double margin_of_worth = 1.1;

double worth(const Merit& merit) {
  return merit.pinned ? INFINITY : merit.heat * merit.pages_per_byte;
}

// A pinned column is always as good as one that is used all the time.
double heat_of(const Merit& merit) { return merit.pinned ? 1e9 : merit.heat; }

bool is_among(const ColumnCache::Holding& holding, const ColumnCache::Table& table,
              const Placement::Columns& columns) {
  return holding.table.get() == &table && std::ranges::count(columns, holding.column) != 0;
}

bool yields_to(const ColumnCache::Holding& holding, protocol::Role role) {
  return holding.users.yield_to(role, Clock::now());
}

protocol::Role rank_of(const Merit& merit, protocol::Role role) {
  return merit.pinned ? protocol::server_role : role;
}

std::vector<ColumnCache::Holding> least_first(std::vector<ColumnCache::Holding> holdings,
                                              double (*measure)(const Merit&)) {
  std::ranges::sort(holdings, {}, [&](const auto& each) { return measure(each.merit); });
  return holdings;
}

// A version that is a little larger than the one before is not worth losing the segment.
std::uint64_t with_slack(std::uint64_t freed) { return freed / 8 * 9; }

}  // namespace

Placement::Placement(ColumnCache& cache, TextOrders& orders, device::Device& device)
    : cache_(cache),
      orders_(orders),
      budgets_(device.budgets()),
      queue_(budgets_.has_two_tiers ? device.make_queue() : nullptr) {}

bool Placement::has_room(Lifetime place, std::uint64_t bytes, std::uint64_t freed) const {
  std::uint64_t most = budgets_.most_cached_on_host();
  if (place == Lifetime::cache) {
    if (!budgets_.has_two_tiers) return false;
    most = Clock::now() < squeezed_until_ ? squeezed_to_ : budgets_.most_cached_on_device();
  }
  // Rows that runs have spilled may fill the host too.
  if (place == Lifetime::host_cache && budgets_.host.available() < bytes) return false;
  return budgets_.of(place).used() + bytes <= most + freed;
}

bool Placement::allows_replacing(const Segment& old) {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(std::array{Lifetime::cache, Lifetime::host_cache},
                             [&](Lifetime place) {
                               std::uint64_t freed = 0;
                               for (const ColumnPointer& each : old.columns)
                                 freed += each && each->lifetime == place ? each->bytes() : 0;
                               return freed == 0 || has_room(place, 0, with_slack(freed));
                             });
}

Lifetime Placement::best_place() const {
  return budgets_.has_two_tiers ? Lifetime::cache : Lifetime::host_cache;
}

bool Placement::fits(const ColumnCache::Table& table, const protocol::SegmentUse& use,
                     std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t freed = with_slack(cache_.outdated_bytes(table, use, best_place()));
  while (!has_room(best_place(), bytes, freed)) {
    if (!orders_.drop_stalest()) return false;
  }
  return true;
}

std::optional<Lifetime> Placement::admit(const ColumnCache::Table& table, const Columns& columns,
                                         const protocol::SegmentUse& use, std::uint64_t bytes,
                                         const Merit& merit) {
  const std::lock_guard lock(mutex_);
  if (bytes > std::max(budgets_.most_cached_on_device(), budgets_.most_cached_on_host())) return {};
  const auto freed = [&](Lifetime place) {
    return with_slack(cache_.outdated_bytes(table, use, place));
  };
  do {
    for (const Lifetime place : {Lifetime::cache, Lifetime::host_cache}) {
      if (has_room(place, bytes, freed(place))) return place;
    }
  } while (drop_lesser(Lifetime::host_cache, merit, &table, columns) ||
           drop_lesser(Lifetime::cache, merit, &table, columns));
  return {};
}

bool Placement::drop_lesser(Lifetime place, const Merit& merit, const ColumnCache::Table* table,
                            const Columns& spared) {
  for (const Holding& holding : least_first(cache_.holdings(place), worth)) {
    if (worth(holding.merit) * margin_of_worth >= worth(merit)) break;
    if (table != nullptr && is_among(holding, *table, spared)) continue;
    if (!yields_to(holding, rank_of(merit, merit.role))) continue;
    const auto idle = cache_.idle_segments(holding, place);
    for (const auto& [number, stored] : idle)
      cache_.replace(*holding.table, number, stored, nullptr);
    if (!idle.empty()) return true;
  }
  return false;
}

bool Placement::move(const Holding& holding, std::uint32_t number, const ColumnPointer& stored,
                     Lifetime place, MovedPools& pools) {
  if (!stored->has_one_pool()) {
    cache_.replace(*holding.table, number, stored, nullptr);  // It is loaded again when wanted.
    return true;
  }
  return within_memory(*queue_, [&] {
    auto& [original, copy] = pools[stored->shared_texts.data()];
    ColumnPointer moved = Storage(*queue_, place, 0).copied(*stored, copy);
    original = stored->shared_texts;
    copy = moved->shared_texts;
    cache_.replace(*holding.table, number, stored, std::move(moved));
  });
}

bool Placement::demote_colder(double heat, protocol::Role role) {
  if (budgets_.has_two_tiers && orders_.drop_stalest()) return true;
  for (const Holding& holding : least_first(cache_.holdings(Lifetime::cache), heat_of)) {
    if (heat_of(holding.merit) >= heat) break;
    if (!yields_to(holding, role)) continue;
    bool has_moved = false;
    MovedPools pools;
    for (const auto& [number, stored] : cache_.idle_segments(holding, Lifetime::cache)) {
      // The last one may pass the cache's share of the host, so that two full tiers can trade.
      if (!has_room(Lifetime::host_cache, 0) &&
          !drop_lesser(Lifetime::host_cache, holding.merit, holding.table.get(),
                       {holding.column})) {
        break;
      }
      has_moved = move(holding, number, stored, Lifetime::host_cache, pools) || has_moved;
    }
    if (has_moved) return true;
  }
  return false;
}

void Placement::promote(const ColumnCache::Table& table, const Columns& columns,
                        protocol::Role role) {
  if (!budgets_.has_two_tiers || budgets_.host_cache.used() == 0) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  for (const Holding& holding : cache_.holdings(Lifetime::host_cache)) {
    if (!is_among(holding, table, columns)) continue;
    const double colder = heat_of(holding.merit) / margin_of_heat;
    const protocol::Role rank = rank_of(holding.merit, role);
    // Looking at the segments makes the cache forget its relations, so only if one may move.
    const std::uint64_t worthwhile = budgets_.most_cached_on_device() / 16;
    if (!has_room(Lifetime::cache, worthwhile) && !demote_colder(colder, rank)) continue;
    auto idle = cache_.idle_segments(holding, Lifetime::host_cache);
    std::uint64_t all_bytes = 0;
    for (const auto& [number, stored] : idle) all_bytes += stored->bytes();
    MovedPools pools;
    for (auto& [number, stored] : idle) {
      // A shared pool is worth its room only with all its segments.
      const bool brings_pool = stored->shares_texts() && !pools.contains(stored->pool().data());
      const std::uint64_t bytes = brings_pool ? stored->pool().size() + all_bytes : stored->bytes();
      while (!has_room(Lifetime::cache, bytes) && demote_colder(colder, rank)) {
      }
      if (!has_room(Lifetime::cache, bytes)) break;
      move(holding, number, std::exchange(stored, nullptr), Lifetime::cache, pools);
    }
  }
}

bool Placement::vacate() {
  const std::lock_guard lock(mutex_);
  if (budgets_.has_two_tiers && orders_.drop_stalest()) return true;
  if (!demote_colder(INFINITY, protocol::server_role)) return false;
  squeezed_until_ = Clock::now() + squeeze_time;
  squeezed_to_ = std::min(budgets_.device_cache.used(), budgets_.most_cached_on_device());
  return true;
}

bool Placement::vacate_host() {
  const std::lock_guard lock(mutex_);
  if (!budgets_.has_two_tiers && orders_.drop_stalest()) return true;
  return drop_lesser(Lifetime::host_cache, {.pinned = true}, nullptr, {});
}

}  // namespace pg_gpu::engine
