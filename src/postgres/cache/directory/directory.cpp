#include "postgres/cache/directory/directory.h"

#include <algorithm>
#include <cassert>
#include <limits>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

namespace pg_gpu::postgres {

using protocol::TableKey;
using Clock = protocol::RecentUsers::Clock;

std::size_t Directory::size_for(std::size_t capacity) {
  return sizeof(Directory) + capacity * (sizeof(Entry) + sizeof(Segment));
}

Directory::Directory(std::size_t capacity) : all_(reinterpret_cast<Entry*>(this + 1), capacity) {
  auto* segments = reinterpret_cast<Segment*>(all_.data() + capacity);
  for (std::size_t i = 0; i < capacity; ++i) {
    std::construct_at(&all_[i])->segment = std::construct_at(&segments[i]);
  }
}

std::size_t Directory::position(const TableKey& table, std::uint32_t number) const {
  const auto live = entries();
  const auto is_before = [&](const Entry& entry) {
    return std::tie(entry.table, entry.number) < std::tie(table, number);
  };
  return std::partition_point(live.begin(), live.end(), is_before) - live.begin();
}

std::span<const Directory::Entry> Directory::entries_of(const TableKey& table) const {
  const std::size_t begin = position(table, 0);
  const std::size_t end = position(table, std::numeric_limits<std::uint32_t>::max());
  return all_.subspan(begin, end - begin);
}

std::vector<std::span<const Directory::Entry>> Directory::entries_by_table() const {
  std::vector<std::span<const Entry>> tables;
  for (std::size_t first = 0; first < used_; first += tables.back().size()) {
    tables.push_back(entries_of(all_[first].table));
  }
  return tables;
}

Segment* Directory::find(const TableKey& table, std::uint32_t number) const {
  const std::size_t at = position(table, number);
  if (at == used_ || all_[at].table != table || all_[at].number != number) return nullptr;
  return all_[at].segment;
}

std::uint32_t Directory::span_of(const TableKey& table) const {
  const std::size_t at = position(table, 0);
  return at == used_ || all_[at].table != table ? 0 : all_[at].segment->span;
}

Segment* Directory::insert(const TableKey& table, std::uint32_t number, protocol::Role role) {
  assert(find(table, number) == nullptr);
  if (used_ == all_.size() && !drop_coldest_except(table, role)) return nullptr;
  Entry* place = &all_[position(table, number)];
  Entry* spare = &all_[used_++];
  std::rotate(place, spare, spare + 1);
  place->table = table;
  place->number = number;
  *place->segment = Segment{};
  place->segment->last_use = tick();
  place->segment->used_at = Clock::now();
  place->segment->users.add(role, place->segment->used_at);
  return place->segment;
}

void Directory::note_use(const TableKey& table, protocol::Role role) {
  const std::uint64_t use = tick();
  const Clock::time_point now = Clock::now();
  for (const Entry& entry : entries_of(table)) {
    entry.segment->last_use = use;
    entry.segment->used_at = now;
    entry.segment->users.add(role, now);
  }
}

void Directory::set_pinned(const TableKey& table, bool is_pinned) const {
  for (const Entry& entry : entries_of(table)) entry.segment->is_pinned = is_pinned;
}

bool Directory::drop_coldest_except(const TableKey& table, protocol::Role role) {
  const Clock::time_point now = Clock::now();
  std::optional<TableKey> coldest;
  std::uint64_t earliest_use = std::numeric_limits<std::uint64_t>::max();
  const Entry* before = nullptr;
  for (const Entry& entry : entries()) {
    // A table's first segment has seen all its uses.
    const Entry* previous = std::exchange(before, &entry);
    if ((previous != nullptr && previous->table == entry.table) || entry.table == table ||
        entry.segment->is_pinned || entry.segment->last_use >= earliest_use ||
        !entry.segment->users.yield_to(role, now)) {
      continue;
    }
    coldest = entry.table;
    earliest_use = entry.segment->last_use;
  }
  if (coldest) drop_table(*coldest);
  return coldest.has_value();
}

void Directory::erase(std::span<const Entry> doomed) {
  if (doomed.empty()) return;
  assert(doomed.data() >= all_.data() && doomed.data() + doomed.size() <= all_.data() + used_);
  Entry* first = all_.data() + (doomed.data() - all_.data());
  std::rotate(first, first + doomed.size(), all_.data() + used_);
  used_ -= doomed.size();
  has_dropped_ = true;
}

void Directory::drop_segment(const TableKey& table, std::uint32_t number) {
  if (find(table, number) != nullptr) erase(all_.subspan(position(table, number), 1));
}

void Directory::drop_segments_from(const TableKey& table, std::uint32_t first) {
  erase(entries_of(table).subspan(position(table, first) - position(table, 0)));
}

void Directory::drop_table(TableKey table) { erase(entries_of(table)); }

void Directory::drop_database(Oid database) {
  for (std::size_t i = 0; i < used_;) {
    if (all_[i].table.database == database) {
      drop_table(all_[i].table);
    } else {
      ++i;
    }
  }
}

void Directory::drop_all() { erase(entries()); }

bool Directory::take_news_of_drops() { return std::exchange(has_dropped_, false); }

void Directory::follow_engine(std::uint64_t token) {
  if (std::exchange(engine_token_, token) != token) drop_all();
}

}  // namespace pg_gpu::postgres
