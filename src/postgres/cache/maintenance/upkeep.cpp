#include "postgres/cache/maintenance/upkeep.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/directory/staleness.h"
#include "postgres/cache/maintenance/engine_cache.h"
#include "postgres/cache/maintenance/loader.h"
#include "postgres/cache/wal/follower.h"
#include "postgres/common/guard.h"
#include "postgres/common/settings.h"
#include "postgres/engine_client/engine_state.h"

extern "C" {
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/wait_event.h"
}

namespace pg_gpu::postgres {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using protocol::TableKey;

constexpr auto in_use_for = 1h;
constexpr auto shortest_pause = 20ms;
constexpr auto longest_pause = 100ms;
// Neither a commit nor the end of a lock changes a page. So pages whose writer was still running,
// and tables that could not be locked, are simply tried again.
constexpr auto rest_after_idle_try = 100ms;
constexpr auto rest_after_failure = 1min;
constexpr auto longest_idling = 3s;
constexpr auto turn_of_a_database = 250ms;

constexpr Seconds most_allowance = 20s;
constexpr Seconds budget_of_a_table = 1s;  // In one round.
// For thorough rounds, whose cost is out of proportion to the changes.
constexpr double spare_share = 0.05;
constexpr Seconds most_spare_time = 250ms;

UpkeepAccount& settled_account(Directory& directory) {
  UpkeepAccount& account = directory.upkeep();
  const Clock::time_point now = Clock::now();
  const Seconds passed = now - std::exchange(account.settled_at, now);
  account.allowance = std::min(account.allowance + passed * upkeep_share(), most_allowance);
  account.spare = std::min(account.spare + passed * spare_share, most_spare_time);
  return account;
}

// By the oldest version that needs work, so that all get their turn.
std::vector<TableKey> due_tables() {
  const auto device = known_device();
  if (!device || upkeep_share() == 0) return {};
  const bool on_gpu = device->kind == "cuda";
  std::multimap<std::uint64_t, TableKey> by_version;
  const LockedDirectory directory;
  const UpkeepAccount& account = settled_account(*directory);
  if (account.allowance <= 0s) return {};
  for (const auto entries : directory->entries_by_table()) {
    const Segment& first = *entries.front().segment;
    if (account.settled_at < first.rests_until || account.settled_at > first.used_at + in_use_for)
      continue;
    std::uint64_t oldest = UINT64_MAX;
    for (const auto& [table, number, segment] : entries) {
      if (may_need_upkeep(*segment, account.spare > 0s, on_gpu))
        oldest = std::min(oldest, segment->current.number);
    }
    if (oldest != UINT64_MAX) by_version.emplace(oldest, entries.front().table);
  }
  std::vector<TableKey> tables;
  tables.reserve(by_version.size());
  for (const auto& [version, table] : by_version) tables.push_back(table);
  return tables;
}

void let_rest(Directory& directory, const TableKey& table, Clock::duration time) {
  const auto entries = directory.entries_of(table);
  if (!entries.empty()) entries.front().segment->rests_until = Clock::now() + time;
}

void tend(const TableKey& table, const volatile bool& is_told_to_leave) {
  const Clock::time_point started = Clock::now();
  bool is_thorough = false;
  {
    const LockedDirectory directory;
    const UpkeepAccount& account = settled_account(*directory);
    if (account.allowance <= 0s) return;
    is_thorough = account.spare > 0s;
    // An error ends the worker, and the next must get past this table.
    let_rest(*directory, table, rest_after_failure);
  }
  const std::vector<protocol::CachedColumn> held = cached_columns(table);
  Columns columns;
  for (const protocol::CachedColumn& each : held) columns.push_back(each.column);
  const LoadRequest request{table,
                            Loading::upkeep,
                            ColumnChoice::of(columns),
                            protocol::no_role,
                            budget_of_a_table.count() * 1000,
                            is_thorough};
  const LoadReport report =
      call_postgres([&] { return run_loader(request, is_told_to_leave, held); });

  const LockedDirectory directory;
  UpkeepAccount& account = settled_account(*directory);
  const Seconds taken = account.settled_at - started;
  account.allowance = std::max(account.allowance - taken, -most_allowance);
  if (is_thorough) account.spare = std::max(account.spare - taken, -most_spare_time);
  // It may have left new segments unloaded.
  const auto entries = directory->entries_of(table);
  if (report.outcome == LoadReport::Outcome::unfinished && !entries.empty())
    entries.front().segment->is_outgrown = true;
  if (report.outcome != LoadReport::Outcome::failed)
    let_rest(*directory, table, report.pages == 0 ? rest_after_idle_try : 0ms);
}

void pause_after(Clock::duration round) {
  const auto pause = std::clamp<Clock::duration>(4 * round, shortest_pause, longest_pause);
  call_postgres([&] {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, pause / 1ms,
              PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
    if (ConfigReloadPending == 0) return;
    ConfigReloadPending = 0;
    ProcessConfigFile(PGC_SIGHUP);
  });
}

void do_rounds(const volatile bool& is_told_to_leave) {
  const Clock::time_point arrived = Clock::now();
  for (Clock::time_point worked = arrived; !is_told_to_leave;) {
    const Clock::time_point started = Clock::now();
    follow_flushed_wal();
    bool do_others_wait = false;
    for (const TableKey& table : due_tables()) {
      if (table.database != MyDatabaseId) {
        do_others_wait = true;
      } else if (!is_told_to_leave) {
        tend(table, is_told_to_leave);
        worked = Clock::now();
      }
    }
    if (started > worked + longest_idling ||
        (do_others_wait && Clock::now() > arrived + turn_of_a_database)) {
      return;
    }
    pause_after(Clock::now() - started);
  }
}

}  // namespace

std::vector<Oid> databases_due_for_upkeep() {
  std::vector<Oid> databases;
  for (const TableKey& table : due_tables()) {
    if (std::ranges::find(databases, table.database) == databases.end())
      databases.push_back(table.database);
  }
  return databases;
}

void keep_database_current(const volatile bool& is_told_to_leave) {
  called_by_postgres([&] { do_rounds(is_told_to_leave); });
}

}  // namespace pg_gpu::postgres
