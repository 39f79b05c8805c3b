#include "postgres/cache/maintenance/warm_list.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/maintenance/background_load.h"
#include "postgres/cache/maintenance/engine_cache.h"
#include "postgres/common/guard.h"
#include "postgres/common/settings.h"
#include "postgres/engine_client/engine_state.h"

extern "C" {
#include "access/sysattr.h"
}

namespace pg_gpu::postgres {

namespace {

constexpr const char* path = "pg_gpu.warm";
// A load may be what ends the engine.
constexpr std::chrono::minutes rest_between_warmings{10};
constexpr std::chrono::milliseconds first_interval{500};

struct InUse {
  protocol::TableKey key;
  AttributeSet attributes;
  std::uint64_t last_use;
};

std::vector<InUse> tables_in_use() {
  std::vector<InUse> tables;
  const LockedDirectory directory;
  for (const auto entries : directory->entries_by_table()) {
    const Segment& first = *entries.front().segment;
    if (first.current.number != 0)
      tables.push_back({entries.front().table, first.contents.attributes, first.last_use});
  }
  return tables;
}

std::map<protocol::TableKey, std::size_t> summary_of(const std::vector<InUse>& tables) {
  std::map<protocol::TableKey, std::size_t> summary;
  for (const InUse& table : tables)
    summary[table.key] = std::hash<AttributeSet>{}(table.attributes);
  return summary;
}

std::multimap<protocol::TableKey, std::string> cached_derivations() {
  std::multimap<protocol::TableKey, std::string> derivations;
  for (protocol::CachedColumn& held : cached_columns()) {
    if (held.column.marks_errors)
      derivations.emplace(held.table, std::move(held.column.derivation));
  }
  return derivations;
}

Columns columns_of(const protocol::WarmTable& table) {
  Columns columns;
  for (const std::int16_t number : table.attributes) {
    if ((number > 0 && number <= MaxHeapAttributeNumber) ||
        number == SelfItemPointerAttributeNumber)
      columns.push_back({number});
  }
  for (const std::string& derivation : table.derivations)
    columns.push_back({0, 0, -1, derivation, true});
  return columns;
}

}  // namespace

WarmList::WarmList() : to_warm_(protocol::read_warm_file(path, PG_MAJORVERSION_NUM)) {
  for (const protocol::WarmTable& table : to_warm_) saved_[table.key] = 0;
}

void WarmList::warm() {
  if (upkeep_share() == 0 || !engine_expected()) to_warm_.clear();
  if (is_loading_for(Loading::restart)) return;
  is_warming_ = !to_warm_.empty();
  if (is_warming_ && known_device() &&
      request_load({to_warm_.back().key, Loading::restart,
                    ColumnChoice::of(columns_of(to_warm_.back())), protocol::no_role, INFINITY})) {
    to_warm_.pop_back();
  }
}

void WarmList::notice_new_engine() {
  const std::uint64_t token = LockedDirectory()->engine_token();
  const std::uint64_t before = std::exchange(engine_token_, token);
  const auto now = std::chrono::steady_clock::now();
  if (before == token || before == 0 || is_warming_ || now < may_warm_again_at_) return;
  to_warm_ = protocol::read_warm_file(path, PG_MAJORVERSION_NUM);
  is_warming_ = !to_warm_.empty();
  if (is_warming_) may_warm_again_at_ = now + rest_between_warmings;
}

void WarmList::tend() {
  notice_new_engine();
  if (is_warming_) warm();
  auto summary = summary_of(tables_in_use());
  const bool is_news = summary != saved_;
  const auto now = std::chrono::steady_clock::now();
  if (is_warming_ || (!is_news && now < ask_again_at_)) return;
  // The directory has a column once it is sent, and the engine only once it is stored. So the
  // engine is asked again after any news, at ever longer intervals.
  if (is_news) news_at_ = now;
  ask_again_at_ = now + (now - news_at_) + first_interval;
  auto derivations = cached_derivations();
  if (!is_news && derivations.size() <= derivations_.size()) return;
  derivations_ = std::move(derivations);
  save();
  // Not the present summary: a load that has ended meanwhile must count as news.
  saved_ = std::move(summary);
}

void WarmList::save() {
  std::vector<InUse> tables = tables_in_use();
  notice_new_engine();  // Only now, since any backend may have emptied the directory for it.
  if (is_warming_ || (tables.empty() && saved_.empty())) return;
  std::ranges::sort(tables, {}, &InUse::last_use);
  std::vector<protocol::WarmTable> list;
  for (const InUse& table : tables) {
    protocol::WarmTable& listed = list.emplace_back();
    listed.key = table.key;
    if (table.attributes[ctid_bit]) listed.attributes.push_back(SelfItemPointerAttributeNumber);
    for (std::int16_t number = 1; number <= MaxHeapAttributeNumber; ++number) {
      if (table.attributes[number]) listed.attributes.push_back(number);
    }
    for (auto [each, end] = derivations_.equal_range(table.key); each != end; ++each)
      listed.derivations.push_back(each->second);
  }
  if (!protocol::write_warm_file(path, PG_MAJORVERSION_NUM, list)) {
    call_postgres([] {
      ereport(LOG, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", path));
    });
  }
}

}  // namespace pg_gpu::postgres
