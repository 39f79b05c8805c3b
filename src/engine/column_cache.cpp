#include "engine/column_cache.h"

#include <fmt/format.h>

#include <algorithm>

namespace pg_gpu::engine {

using protocol::ColumnKey;

struct ColumnCache::Table {
  struct Column {
    std::vector<ColumnPointer> by_segment;
    std::weak_ptr<GrowingDictionary> dictionary;  // It lives as long as codes of it do.
    std::uint64_t uses = 0;
    std::uint64_t last_use = 0;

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

  bool holds(const protocol::SegmentUse& use) const {
    return use.segment < segments.size() && segments[use.segment].version == use.version;
  }
};

namespace {

constexpr std::size_t most_gathered = 32;
// Of one table, with their marks. Any query can bring a new one.
constexpr std::ptrdiff_t most_derived_columns = 128;

void forget_spare_derivations(ColumnCache::Table& table) {
  const auto is_derived = [](const auto& entry) { return !entry.first.derivation.empty(); };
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

bool is_same(const protocol::SegmentUse& left, const protocol::SegmentUse& right) {
  return left.segment == right.segment && left.version == right.version &&
         left.masked_pages == right.masked_pages;
}

bool is_evictable(const ColumnPointer& column) { return column.use_count() == 1; }

std::string encoding_of(const StoredColumn& column) {
  if (!column.representable) return "unrepresentable";
  const char* form = column.layout.type.kind != plan::Kind::text ? "packed"
                     : column.coded_by                           ? "dictionary"
                                                                 : "plain";
  return fmt::format("{}, {} bits", form, column.layout.values.width * 8);
}

}  // namespace

std::shared_ptr<ColumnCache::Table> ColumnCache::open(const protocol::TableKey& key,
                                                      const std::vector<ColumnKey>& columns) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Table>& table = tables_[key];
  if (!table) table = std::make_shared<Table>();
  ++clock_;
  for (const ColumnKey& each : columns) {
    Table::Column& column = table->columns[each];
    ++column.uses;
    column.last_use = clock_;
  }
  forget_spare_derivations(*table);
  return table;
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
    if (!table.holds(uses[i])) continue;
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
    if (table.holds(use) && column.at(use.segment)) held.push_back(key);
  }
  return held;
}

std::shared_ptr<const Relation> ColumnCache::recall(const Table& table,
                                                    const protocol::Input& input) {
  const std::lock_guard lock(mutex_);
  const auto found = table.gathered.find(input.columns);
  if (found == table.gathered.end()) return nullptr;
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
  if (table.gathered.size() == most_gathered) table.gathered.clear();
  table.gathered[input.columns] = {input.segments, std::move(relation)};
}

std::shared_ptr<GrowingDictionary> ColumnCache::dictionary(Table& table, const ColumnKey& column) {
  const std::lock_guard lock(mutex_);
  std::weak_ptr<GrowingDictionary>& known = table.columns[column].dictionary;
  std::shared_ptr<GrowingDictionary> dictionary = known.lock();
  if (!dictionary)
    known = dictionary = std::make_shared<GrowingDictionary>(device::Lifetime::cache, true);
  return dictionary;
}

void ColumnCache::store(Table& table, std::uint32_t number, const std::vector<ColumnKey>& columns,
                        const Segment& segment) {
  const std::lock_guard lock(mutex_);
  if (table.segments.size() <= number) table.segments.resize(number + 1);
  Segment& held = table.segments[number];
  if (held.version > segment.version) return;
  if (held.version < segment.version) {
    table.gathered.clear();
    held = {segment.version, segment.rows, segment.page_rows, {}};
    for (auto& [key, column] : table.columns) {
      if (column.at(number)) column.by_segment[number] = nullptr;
    }
  } else if (*held.page_rows != *segment.page_rows) {
    throw std::invalid_argument("two loads of one version of a segment differ");
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    Table::Column& column = table.columns[columns[i]];
    column.by_segment.resize(table.segments.size());
    column.by_segment[number] = segment.columns.at(i);
    if (column.last_use == 0) column.last_use = clock_;
  }
}

void ColumnCache::replace(Table& table, std::uint32_t number, const ColumnPointer& old,
                          ColumnPointer fresh) {
  const std::lock_guard lock(mutex_);
  for (auto& [key, column] : table.columns) {
    if (column.at(number) != old) continue;
    column.by_segment[number] = std::move(fresh);
    table.gathered.clear();
    return;
  }
}

void ColumnCache::drop(const protocol::TableKey& key) {
  const std::lock_guard lock(mutex_);
  tables_.erase(key);
}

bool ColumnCache::evict() {
  const std::lock_guard lock(mutex_);
  Table::Column* oldest = nullptr;
  for (const auto& [table_key, table] : tables_) {
    table->gathered.clear();
    for (auto& [key, column] : table->columns) {
      if (oldest != nullptr && oldest->last_use <= column.last_use) continue;
      if (std::any_of(column.by_segment.begin(), column.by_segment.end(), is_evictable))
        oldest = &column;
    }
  }
  if (oldest == nullptr) return false;
  std::replace_if(oldest->by_segment.begin(), oldest->by_segment.end(), is_evictable, nullptr);
  return true;
}

std::vector<protocol::CachedColumn> ColumnCache::list(const std::string& location) {
  const std::lock_guard lock(mutex_);
  std::vector<protocol::CachedColumn> listing;
  for (const auto& [table_key, table] : tables_) {
    for (const auto& [key, column] : table->columns) {
      protocol::CachedColumn entry{table_key, key, 0, "", location, column.uses, {}};
      if (const auto dictionary = column.dictionary.lock())
        entry.bytes = dictionary->device_bytes();
      int widest = -1;
      for (std::uint32_t number = 0; number < column.by_segment.size(); ++number) {
        const ColumnPointer& stored = column.by_segment[number];
        if (!stored) continue;
        entry.bytes += stored->bytes();
        entry.segments.push_back({number, table->segments[number].version, {}});
        if (stored->layout.values.width > widest) entry.encoding = encoding_of(*stored);
        widest = std::max<int>(widest, stored->layout.values.width);
      }
      if (!key.derivation.empty()) entry.encoding.insert(0, "derived, ");
      if (!entry.segments.empty()) listing.push_back(std::move(entry));
    }
  }
  return listing;
}

}  // namespace pg_gpu::engine
