#include "engine/storage/column_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ranges>
#include <set>

namespace pg_gpu::engine {

using protocol::ColumnKey;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds least_quiet_time(5);

struct ColumnCache::Table {
  struct Column {
    std::vector<ColumnPointer> by_segment;
    std::weak_ptr<GrowingDictionary> dictionary;  // It lives as long as codes of it do.
    std::uint64_t uses = 0;
    Clock::time_point last_use;
    protocol::RecentUsers users;
    double heat_then = 0;
    double pages_per_byte = 0;
    bool was_reloaded = false;  // Since its dictionary was made.
    Clock::time_point short_of_room_until;
    std::set<std::uint32_t> incompressible;  // Segments.
    std::uint64_t unshareable_bytes = 0;
    Clock::duration quiet_time = least_quiet_time;
    std::optional<Clock::time_point> changed_at;  // Nothing once it has no texts left to share.

    void set(std::uint32_t segment, ColumnPointer stored) {
      by_segment[segment] = std::move(stored);
      changed_at = Clock::now();
    }

    double heat(Clock::time_point now) const {
      constexpr std::chrono::duration<double> half_life = std::chrono::minutes(5);
      return heat_then * std::exp2((last_use - now) / half_life);
    }
    bool is_to_be_compressed(Clock::time_point now) const {
      const auto is_shared = [](const ColumnPointer& each) { return each && each->shares_texts(); };
      return now < short_of_room_until && std::ranges::none_of(by_segment, is_shared);
    }
    ColumnPointer at(std::uint32_t segment) const {
      return segment < by_segment.size() ? by_segment[segment] : nullptr;
    }
  };

  struct Gathered {
    std::vector<protocol::SegmentUse> segments;
    std::shared_ptr<const Relation> relation;
  };

  std::vector<Segment> segments;  // With no columns.
  std::map<ColumnKey, Column> columns;
  std::map<std::vector<ColumnKey>, Gathered> gathered;
  bool pinned = false;
  protocol::Moment last_patch;

  bool serves(const protocol::SegmentUse& use) const {
    return use.segment < segments.size() && segments[use.segment].first_version <= use.version &&
           use.version <= segments[use.segment].version;
  }
  bool holds(const protocol::SegmentUse& use) const {
    return use.segment < segments.size() && segments[use.segment].version == use.version;
  }
};

namespace {

constexpr std::size_t most_gathered = 32;
constexpr std::chrono::seconds time_of_a_shortage(30);
// Of one table and role, with their marks. Any query can bring a new one.
constexpr std::ptrdiff_t most_derived_columns = 128;

void forget_spare_derivations(ColumnCache::Table& table, protocol::Role role,
                              Clock::time_point now) {
  const auto is_derived = [&](const auto& entry) {
    return !entry.first.derivation.empty() && !entry.second.users.include_other_than(role, now);
  };
  const auto is_less_needed = [&](const auto& left, const auto& right) {
    return std::pair(!is_derived(left), left.second.last_use) <
           std::pair(!is_derived(right), right.second.last_use);
  };
  auto& columns = table.columns;
  while (std::count_if(columns.begin(), columns.end(), is_derived) > most_derived_columns) {
    columns.erase(std::min_element(columns.begin(), columns.end(), is_less_needed));
    table.gathered.clear();
  }
}

void cut_off(ColumnCache::Table& table, std::size_t segments) {
  if (table.segments.size() <= segments) return;
  table.segments.resize(segments);
  for (auto& [key, column] : table.columns) column.by_segment.resize(segments);
  table.gathered.clear();
}

void begin_version(ColumnCache::Table& table, std::uint32_t number, Segment segment) {
  table.gathered.clear();
  segment.columns.clear();
  table.segments[number] = std::move(segment);
  for (auto& [key, column] : table.columns) {
    if (!column.at(number)) continue;
    column.by_segment[number] = nullptr;
    column.was_reloaded = true;
  }
}

void put_columns(ColumnCache::Table& table, std::uint32_t number,
                 const std::vector<ColumnKey>& columns, const Segment& segment) {
  double bytes = 1;
  for (const ColumnPointer& column : segment.columns) bytes += static_cast<double>(column->bytes());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    ColumnCache::Table::Column& column = table.columns[columns[i]];
    column.by_segment.resize(table.segments.size());
    column.set(number, segment.columns.at(i));
    // A table's last segment may be a few rows, padded.
    if (number == 0 || column.pages_per_byte == 0) {
      column.pages_per_byte = static_cast<double>(segment.page_rows->size()) / bytes;
    }
  }
}

bool is_same(const protocol::SegmentUse& left, const protocol::SegmentUse& right) {
  return left.segment == right.segment && left.version == right.version &&
         left.masked_pages == right.masked_pages;
}

// Texts stay in a dictionary when their rows change. The column then starts a new one.
bool is_mostly_unused(const GrowingDictionary& dictionary,
                      const ColumnCache::Table::Column& column) {
  std::uint64_t most_used = 512;
  for (const ColumnPointer& stored : column.by_segment)
    most_used += stored && stored->coded_by ? stored->distinct_texts : 0;
  return dictionary.size() > 2 * most_used;
}

TextBytes text_bytes(const ColumnCache::Table::Column& column, device::Lifetime place) {
  TextBytes bytes;
  for (const ColumnPointer& stored : column.by_segment) {
    if (stored && stored->layout.type.kind != plan::Kind::text) break;
    if (stored && stored->lifetime == place && !stored->symbols) bytes.add(*stored);
  }
  return bytes;
}

std::string encoding_of(const StoredColumn& column) {
  if (!column.representable) return "unrepresentable";
  const char* form = column.layout.type.kind != plan::Kind::text ? "packed"
                     : column.coded_by                           ? "dictionary"
                     : column.symbols                            ? "compressed"
                     : column.shares_texts()                     ? "shared"
                                                                 : "plain";
  return fmt::format("{}, {} bits", form, column.layout.values.bits());
}

}  // namespace

ColumnCache::Opened ColumnCache::open(const protocol::Input& input) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Table>& table = tables_[input.table.value()];
  if (!table) table = std::make_shared<Table>();
  table->pinned = input.pinned;
  cut_off(*table, input.table_segments);
  const Clock::time_point now = Clock::now();
  double earlier_heat = INFINITY;
  for (const ColumnKey& each : input.columns) {
    Table::Column& column = table->columns[each];
    earlier_heat = std::min(earlier_heat, column.heat(now));
    column.users.add(input.role, now);
    if (!input.counts_as_use) continue;
    ++column.uses;
    column.heat_then = column.heat(now) + 1;
    column.last_use = now;
  }
  forget_spare_derivations(*table, input.role, now);
  return {table, earlier_heat};
}

std::shared_ptr<ColumnCache::Table> ColumnCache::find(const protocol::TableKey& key) {
  const std::lock_guard lock(mutex_);
  const auto found = tables_.find(key);
  return found != tables_.end() ? found->second : nullptr;
}

std::vector<Segment> ColumnCache::pin(const Table& table,
                                      const std::vector<protocol::SegmentUse>& uses,
                                      const std::vector<ColumnKey>& columns) {
  const std::lock_guard lock(mutex_);
  std::vector<const Table::Column*> wanted;
  wanted.reserve(columns.size());
  const Table::Column forgotten;
  for (const ColumnKey& key : columns) {
    const auto found = table.columns.find(key);
    wanted.push_back(found != table.columns.end() ? &found->second : &forgotten);
  }
  std::vector<Segment> pinned(uses.size());
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (!table.serves(uses[i])) continue;
    pinned[i] = table.segments[uses[i].segment];
    pinned[i].columns.reserve(wanted.size());
    for (const auto* column : wanted) pinned[i].columns.push_back(column->at(uses[i].segment));
  }
  return pinned;
}

std::vector<ColumnKey> ColumnCache::held_columns(const Table& table,
                                                 const protocol::SegmentUse& use) {
  const std::lock_guard lock(mutex_);
  std::vector<ColumnKey> held;
  for (const auto& [key, column] : table.columns) {
    if (table.serves(use) && column.at(use.segment)) held.push_back(key);
  }
  return held;
}

std::shared_ptr<const Relation> ColumnCache::recall(const Table& table,
                                                    const protocol::Input& input) {
  const std::lock_guard lock(mutex_);
  const auto found = table.gathered.find(input.columns);
  if (found == table.gathered.end() || input.moment < table.last_patch) return nullptr;
  const auto& [segments, relation] = found->second;
  const bool same = std::equal(segments.begin(), segments.end(), input.segments.begin(),
                               input.segments.end(), is_same);
  return same ? relation : nullptr;
}

void ColumnCache::remember(Table& table, const protocol::Input& input,
                           std::shared_ptr<const Relation> relation) {
  const std::lock_guard lock(mutex_);
  const auto is_held = [&](const protocol::SegmentUse& use) { return table.holds(use); };
  if (!std::all_of(input.segments.begin(), input.segments.end(), is_held)) return;
  // It would keep alive what has been replaced since.
  for (std::size_t i = 0; i < input.columns.size(); ++i) {
    const auto column = table.columns.find(input.columns[i]);
    const auto is_current = [&](const Chunk& chunk) {
      return column->second.at(chunk.segment.value()) == chunk.columns[i];
    };
    if (column == table.columns.end() || !std::ranges::all_of(relation->chunks, is_current)) return;
  }
  if (table.gathered.size() == most_gathered) table.gathered.clear();
  table.gathered[input.columns] = {input.segments, std::move(relation)};
}

std::shared_ptr<GrowingDictionary> ColumnCache::dictionary(Table& table, const ColumnKey& column) {
  const std::lock_guard lock(mutex_);
  Table::Column& held = table.columns[column];
  std::shared_ptr<GrowingDictionary> dictionary = held.dictionary.lock();
  if (!dictionary || (held.was_reloaded && is_mostly_unused(*dictionary, held))) {
    held.dictionary = dictionary =
        std::make_shared<GrowingDictionary>(device::Lifetime::cache, true, most_dictionary_memory_);
    held.was_reloaded = false;
  }
  return dictionary;
}

void ColumnCache::store(Table& table, std::uint32_t number, const std::vector<ColumnKey>& columns,
                        const Segment& segment) {
  const std::lock_guard lock(mutex_);
  if (table.segments.size() <= number) table.segments.resize(number + 1);
  if (table.segments[number].version >= segment.version) return;
  begin_version(table, number, segment);
  for (auto& [key, column] : table.columns) column.incompressible.erase(number);
  put_columns(table, number, columns, segment);
}

bool ColumnCache::add_columns(Table& table, std::uint32_t number,
                              const std::vector<ColumnKey>& columns, const Segment& segment) {
  const std::lock_guard lock(mutex_);
  if (!table.holds({number, segment.version, {}})) return false;
  protocol::add_pages(table.segments[number].unfilled, segment.unfilled);
  put_columns(table, number, columns, segment);
  return true;
}

protocol::SegmentPatched::Outcome ColumnCache::store_patched(Table& table,
                                                             const protocol::PatchSegment& patch,
                                                             const Segment& base,
                                                             const Segment& patched) {
  using enum protocol::SegmentPatched::Outcome;
  const std::lock_guard lock(mutex_);
  if (!table.holds({patch.segment, base.version, {}})) return lacks_base;
  std::vector<std::pair<Table::Column*, ColumnPointer>> spliced;
  for (auto& [key, column] : table.columns) {
    if (!column.at(patch.segment) || std::ranges::count(patch.shed_columns, key) != 0) continue;
    const std::size_t i = std::ranges::find(patch.columns, key) - patch.columns.begin();
    if (i == patch.columns.size() || !base.columns[i]) return has_more_columns;
    spliced.emplace_back(&column, patched.columns[i]);
  }
  begin_version(table, patch.segment, patched);
  table.last_patch = std::max(table.last_patch, patched.patches->latest_moment());
  for (auto& [column, stored] : spliced) column->set(patch.segment, std::move(stored));
  return kept;
}

void ColumnCache::replace(Table& table, std::uint32_t number, const ColumnPointer& old,
                          ColumnPointer fresh) {
  const std::lock_guard lock(mutex_);
  for (auto& [key, column] : table.columns) {
    if (column.at(number) != old) continue;
    column.set(number, std::move(fresh));
    table.gathered.clear();
    return;
  }
}

void ColumnCache::drop(const protocol::TableKey& key) {
  const std::lock_guard lock(mutex_);
  tables_.erase(key);
}

std::uint64_t ColumnCache::outdated_bytes(const Table& table, const protocol::SegmentUse& use,
                                          device::Lifetime place) {
  const std::lock_guard lock(mutex_);
  std::uint64_t bytes = 0;
  for (const auto& [key, column] : table.columns) {
    const ColumnPointer stored = column.at(use.segment);
    if (stored && stored->lifetime == place && !table.holds(use)) bytes += stored->bytes();
  }
  return bytes;
}

std::vector<ColumnCache::Holding> ColumnCache::holdings(device::Lifetime place) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  const auto is_there = [&](const ColumnPointer& each) { return each && each->lifetime == place; };
  std::vector<Holding> found;
  for (const auto& [table_key, table] : tables_) {
    for (const auto& [key, column] : table->columns) {
      if (std::none_of(column.by_segment.begin(), column.by_segment.end(), is_there)) continue;
      const Merit merit{column.heat(now), column.pages_per_byte, table->pinned,
                        column.users.last()};
      found.push_back({table, key, merit, column.users});
    }
  }
  return found;
}

std::map<std::uint32_t, ColumnPointer> ColumnCache::idle_segments(const Holding& holding,
                                                                  device::Lifetime place) {
  const std::lock_guard lock(mutex_);
  Table& table = *holding.table;
  table.gathered.clear();
  std::map<std::uint32_t, ColumnPointer> idle;
  const auto column = table.columns.find(holding.column);
  if (column == table.columns.end()) return idle;
  for (std::uint32_t number = 0; const ColumnPointer& stored : column->second.by_segment) {
    if (stored.use_count() == 1 && stored->lifetime == place) idle.emplace(number, stored);
    ++number;
  }
  return idle;
}

std::vector<ColumnCache::Holding> ColumnCache::with_loose_texts(device::Lifetime place,
                                                                bool thorough) {
  constexpr std::uint64_t least_bytes = 4 << 20;
  const std::lock_guard lock(mutex_);
  std::vector<Holding> found;
  for (const auto& [table_key, table] : tables_) {
    for (auto& [key, column] : table->columns) {
      if (!column.changed_at) continue;
      const TextBytes bytes = text_bytes(column, place);
      const std::uint64_t loose = bytes.loose();
      column.unshareable_bytes = std::min(column.unshareable_bytes, loose);
      if (loose <
          std::max(bytes.in_shared_pools() != 0 ? 1 : least_bytes, 2 * column.unshareable_bytes)) {
        column.changed_at.reset();
      } else if (loose >= std::max(least_bytes, bytes.all() / 8) || thorough ||
                 Clock::now() >= *column.changed_at + column.quiet_time) {
        found.push_back({table, key, {}, {}});
      }
    }
  }
  return found;
}

void ColumnCache::note_sharing(const Holding& holding, std::uint64_t unshareable_bytes,
                               Clock::duration taken) {
  const std::lock_guard lock(mutex_);
  if (const auto found = holding.table->columns.find(holding.column);
      found != holding.table->columns.end()) {
    found->second.unshareable_bytes = unshareable_bytes;
    // So that rare writes cost little sharing.
    found->second.quiet_time = std::max<Clock::duration>(least_quiet_time, 100 * taken);
  }
}

void ColumnCache::note_shortage(const Table& table, const Merit& merit) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  for (const auto& [table_key, each] : tables_) {
    for (auto& [key, column] : each->columns) {
      const bool yields = !each->pinned && column.users.yield_to(merit.role, now) &&
                          column.heat(now) <= 2 * (merit.heat + 1);
      if (each.get() == &table || yields) column.short_of_room_until = now + time_of_a_shortage;
    }
  }
}

std::vector<std::pair<ColumnCache::Holding, std::vector<std::uint32_t>>>
ColumnCache::with_texts_to_compress() {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  std::vector<std::pair<Holding, std::vector<std::uint32_t>>> found;
  for (const auto& [table_key, table] : tables_) {
    for (const auto& [key, column] : table->columns) {
      if (!column.is_to_be_compressed(now)) continue;
      std::vector<std::uint32_t> due;
      for (std::uint32_t number = 0; const ColumnPointer& stored : column.by_segment) {
        if (stored && stored->may_be_compressed() && !column.incompressible.contains(number))
          due.push_back(number);
        ++number;
      }
      if (!due.empty()) found.emplace_back(Holding{table, key, {}, {}}, std::move(due));
    }
  }
  return found;
}

bool ColumnCache::is_to_be_compressed(const Table& table, const ColumnKey& column) {
  const std::lock_guard lock(mutex_);
  const auto found = table.columns.find(column);
  return found != table.columns.end() && found->second.is_to_be_compressed(Clock::now());
}

void ColumnCache::note_incompressible(const Holding& holding, std::uint32_t number) {
  const std::lock_guard lock(mutex_);
  if (const auto found = holding.table->columns.find(holding.column);
      found != holding.table->columns.end()) {
    found->second.incompressible.insert(number);
  }
}

ColumnCache::Part ColumnCache::part(const Holding& holding, std::uint32_t number) {
  const std::lock_guard lock(mutex_);
  const Table& table = *holding.table;
  const auto column = table.columns.find(holding.column);
  ColumnPointer stored = column != table.columns.end() ? column->second.at(number) : nullptr;
  if (!stored) return {};
  return {std::move(stored), table.segments.at(number).rows};
}

ColumnCache::Part ColumnCache::plain_texts(const Holding& holding, device::Lifetime place,
                                           std::uint32_t number) {
  const Part found = part(holding, number);
  const StoredColumn* stored = found.stored.get();
  const bool is_plain = stored != nullptr && stored->pool().size() != 0 && !stored->symbols;
  return is_plain && stored->lifetime == place ? found : Part();
}

std::uint32_t ColumnCache::segment_count(const Table& table) {
  const std::lock_guard lock(mutex_);
  return table.segments.size();
}

std::vector<protocol::CachedColumn> ColumnCache::list(
    const std::optional<protocol::TableKey>& only) {
  const std::lock_guard lock(mutex_);
  std::vector<protocol::CachedColumn> listing;
  const auto [first, end] =
      only ? tables_.equal_range(*only) : std::pair(tables_.begin(), tables_.end());
  for (const auto& [table_key, table] : std::ranges::subrange(first, end)) {
    for (const auto& [key, column] : table->columns) {
      protocol::CachedColumn entry{table_key, key, 0, "", 0, column.uses, {}};
      if (const auto dictionary = column.dictionary.lock())
        entry.bytes = dictionary->device_bytes();
      int widest = -1;
      bool any_on_host = false;
      for (std::uint32_t number = 0; number < column.by_segment.size(); ++number) {
        const ColumnPointer& stored = column.by_segment[number];
        if (!stored) continue;
        entry.bytes += stored->bytes();
        if (stored->lifetime == device::Lifetime::cache) entry.device_bytes += stored->bytes();
        any_on_host = any_on_host || stored->lifetime != device::Lifetime::cache;
        entry.segments.push_back({number, table->segments[number].version, {}});
        if (stored->layout.values.bits() > widest) entry.encoding = encoding_of(*stored);
        widest = std::max<int>(widest, stored->layout.values.bits());
      }
      const std::uint64_t shared = text_bytes(column, device::Lifetime::cache).in_shared_pools();
      entry.device_bytes += shared;
      entry.bytes += shared + text_bytes(column, device::Lifetime::host_cache).in_shared_pools();
      if (!any_on_host) entry.device_bytes = entry.bytes;
      if (!key.derivation.empty()) entry.encoding.insert(0, "derived, ");
      if (!entry.segments.empty()) listing.push_back(std::move(entry));
    }
  }
  return listing;
}

}  // namespace pg_gpu::engine
