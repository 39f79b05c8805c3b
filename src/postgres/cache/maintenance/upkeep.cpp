#include "postgres/cache/maintenance/upkeep.h"

#include <algorithm>
#include <utility>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/maintenance/background_load.h"
#include "postgres/cache/maintenance/engine_cache.h"
#include "postgres/common/settings.h"

namespace pg_gpu::postgres {

namespace {

using namespace std::chrono_literals;

// A reload in the midst of a burst of writes would be stale at once, but some tables never rest.
constexpr auto quiet_time = 300ms;
constexpr auto longest_wait = 30s;
// Neither a commit nor the end of a lock changes a page. So pages whose writer was still running,
// and tables that could not be loaded, are simply tried again.
constexpr auto retry_wait = 1500ms;
constexpr auto in_use_for = 1h;
constexpr std::chrono::duration<double> most_allowance = 20s;
constexpr std::chrono::duration<double> least_budget = 1s;  // Of one load.

}  // namespace

void Upkeep::watch(Clock::time_point now) {
  std::map<protocol::TableKey, Watched> before = std::exchange(tables_, {});
  const LockedDirectory directory;
  for (const auto entries : directory->entries_by_table()) {
    const protocol::TableKey& key = entries.front().table;
    Watched& table = tables_[key] = before[key];
    std::uint64_t changes = 0;
    table.has_unsettled_pages = false;
    for (const Directory::Entry& entry : entries) {
      changes += entry.segment->changes;
      table.has_unsettled_pages |= entry.segment->contents.unsettled_pages != 0;
    }
    if (table.changes == table.changes_handled) table.stale_since = now;
    if (std::exchange(table.changes, changes) != changes) table.changed_at = now;
    const std::uint64_t use = entries.front().segment->last_use;
    if (std::exchange(table.use, use) != use) table.used_at = now;
  }
}

std::optional<protocol::TableKey> Upkeep::most_overdue(Clock::time_point now) const {
  std::optional<protocol::TableKey> chosen;
  Clock::time_point earliest = now;
  for (const auto& [key, table] : tables_) {
    const bool is_unfinished = table.has_unsettled_pages || table.unconfirmed_load;
    const bool is_stale = table.changes != table.changes_handled ||
                          (is_unfinished && now - table.handled_at > retry_wait);
    const bool is_ripe =
        now - table.changed_at > quiet_time || now - table.stale_since > longest_wait;
    if (!is_stale || !is_ripe || now - table.used_at > in_use_for || table.handled_at >= earliest)
      continue;
    chosen = key;
    earliest = table.handled_at;
  }
  return chosen;
}

void Upkeep::tend() {
  const Clock::time_point now = Clock::now();
  const bool is_busy = is_loading_for(Loading::upkeep);
  for (auto& [key, table] : tables_) {
    if (table.unconfirmed_load && has_loaded(*table.unconfirmed_load))
      table.unconfirmed_load.reset();
  }
  allowance_ += (now - std::exchange(last_round_, now)) * (upkeep_share() - (is_busy ? 1 : 0));
  allowance_ = std::min(allowance_, most_allowance);
  watch(now);
  if (is_busy || upkeep_share() == 0 || allowance_ < 0s) return;

  const std::optional<protocol::TableKey> key = most_overdue(now);
  if (!key) return;
  Columns columns;
  for (protocol::CachedColumn& held : cached_columns()) {
    if (held.table == *key) columns.push_back(std::move(held.column));
  }
  Watched& table = tables_[*key];
  table.handled_at = now;
  const double budget_ms = std::max(allowance_, least_budget).count() * 1000;
  const auto ticket = columns.empty()
                          ? std::nullopt
                          : request_load({*key, Loading::upkeep, ColumnChoice::of(columns),
                                          protocol::no_role, budget_ms});
  if (!ticket && !columns.empty()) return;
  table.changes_handled = table.changes;
  table.unconfirmed_load = ticket;
}

}  // namespace pg_gpu::postgres
