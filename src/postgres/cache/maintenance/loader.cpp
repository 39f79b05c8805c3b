#include "postgres/cache/maintenance/loader.h"

#include <cmath>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/load/load.h"
#include "postgres/cache/load/patch.h"
#include "postgres/cache/maintenance/background_view.h"
#include "postgres/cache/maintenance/watchdog.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"
#include "postgres/common/scratch_memory.h"

extern "C" {
#include "access/xact.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
}

namespace pg_gpu::postgres {
namespace {

using Outcome = LoadReport::Outcome;
using Listing = std::span<const protocol::CachedColumn>;

constexpr int engine_patience_ms = 10'000;
// What derived columns may take of a load that no statement pays for: about a hundred times as much
// as plain ones.
constexpr double most_page_ms_for_derivations = 5;

Pace pace_of(const LoadRequest& request) {
  if (request.reason == Loading::background) return {request.budget_ms, INFINITY, INFINITY};
  const bool derives = request.columns.has_derivations();
  return {INFINITY, derives ? most_page_ms_for_derivations : INFINITY, request.budget_ms};
}

// For longer than this transaction. Invalid if the table is gone, or is locked: behind DDL it would
// only keep a worker from other tables, and whoever needs it asks again.
Oid lock_table(const protocol::TableKey& key) {
  LockRelId table{relation_stored_in(key), MyDatabaseId};
  if (!OidIsValid(table.relId) || !ConditionalLockRelationOid(table.relId, AccessShareLock) ||
      relation_stored_in(key) != table.relId) {
    return InvalidOid;
  }
  LockRelationIdForSession(&table, AccessShareLock);
  InvalidateCatalogSnapshot();
  return table.relId;
}

Outcome load_through(BackgroundView& view, const LoadRequest& request, Listing held,
                     std::uint64_t& pages_read) {
  const ScratchMemory memory;
  try {
    Connection connection(engine_patience_ms);
    Relation table = view.sight().table;
    if (!is_cacheable(table)) return Outcome::loaded;
    RunInput input = table_input(table, request.columns.in(table));
    input.role = request.role;
    if (request.reason == Loading::upkeep) {
      const PatchedTable patched = patch_table(connection, input, view, held, request.is_thorough);
      pages_read = patched.pages;
      if (patched.is_unfinished) return Outcome::unfinished;
      if (!patched.needs_load) return Outcome::loaded;
      input.table = view.sight().table;
    }
    const LoadedPages pages = load_table(connection, input, view, request.reason);
    pages_read += pages.loaded;
    if (pages.is_cache_full)
      return request.reason == Loading::background ? Outcome::failed : Outcome::loaded;
    return pages.is_unfinished ? Outcome::unfinished : Outcome::loaded;
  } catch (const DeviceFailure& failed) {
    Relation table = view.sight().table;
    call_postgres([&] {
      ereport(LOG, errmsg("pg_gpu could not cache table \"%s\": %s", RelationGetRelationName(table),
                          failed.failure.reason.c_str()));
    });
    return Outcome::failed;
  }
}

LoadReport load_watched(Oid table, const LoadRequest& request, Listing held,
                        const volatile bool& is_told_to_leave) {
  BackgroundView view(table, pace_of(request));
  start_watchdog(table, is_told_to_leave);
  try {
    std::uint64_t pages = 0;
    const Outcome outcome = load_through(view, request, held, pages);
    view.pause();
    stop_watchdog();
    return {outcome, view.spent_ms(), 0, pages};
  } catch (const PostgresError&) {
    const Cancelled cancelled = stop_watchdog();
    if (cancelled == Cancelled::no) throw;
    return {Outcome::unfinished, view.spent_ms(),
            cancelled == Cancelled::too_slow ? view.projected_ms() : 0};
  }
}

// An abort cleans up after a cancel, and ends the lock. But statistics would show one for each
// round of upkeep.
LoadReport load_in_transactions(const LoadRequest& request, Listing held,
                                const volatile bool& is_told_to_leave) {
  LoadReport report{Outcome::unfinished};
  SetCurrentStatementStartTimestamp();
  StartTransactionCommand();
  if (!OidIsValid(get_extension_oid("pg_gpu", true))) {
    LockedDirectory()->drop_database(request.table.database);
  } else if (const Oid table = lock_table(request.table)) {
    MemoryContextSwitchTo(TopMemoryContext);
    report =
        called_by_postgres([&] { return load_watched(table, request, held, is_told_to_leave); });
    if (report.outcome == Outcome::loaded) {
      LockRelId locked{table, MyDatabaseId};
      UnlockRelationIdForSession(&locked, AccessShareLock);
      CommitTransactionCommand();
    }
  }
  AbortCurrentTransaction();
  return report;
}

}  // namespace

LoadReport run_loader(LoadRequest request, const volatile bool& is_told_to_leave, Listing held) {
  SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
  // Nobody would ask again for a restart's load that has given way, as to a slow disk.
  int retries = request.reason == Loading::restart ? 2 : 0;
  while (true) {
    LoadReport report = load_in_transactions(request, held, is_told_to_leave);
    const bool has_given_way = report.outcome == Outcome::unfinished && report.needed_ms == 0;
    if (has_given_way && !is_told_to_leave && retries-- > 0) continue;
    if (report.needed_ms == 0 || request.reason == Loading::background) return report;
    if (!request.columns.has_derivations()) {
      report.outcome = Outcome::failed;
      return report;
    }
    // A cancel most likely meets the slowest. The statements that want that one can pay for it.
    request.columns.drop_derivation(take_interrupted_derivation());
  }
}

}  // namespace pg_gpu::postgres
