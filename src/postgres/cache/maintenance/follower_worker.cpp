#include "postgres/cache/maintenance/follower_worker.h"

#include <algorithm>
#include <vector>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/maintenance/background_load.h"
#include "postgres/cache/maintenance/engine_cache.h"
#include "postgres/cache/maintenance/warm_list.h"
#include "postgres/cache/wal/follower.h"
#include "postgres/common/guard.h"
#include "postgres/common/workers.h"
#include "postgres/engine_client/engine_state.h"

extern "C" {
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/wait_event.h"

PGDLLEXPORT void pg_gpu_follower_main(Datum argument);
}

namespace pg_gpu::postgres {

namespace {

constexpr long pause_ms = 100;
constexpr int restart_seconds = 5;

// Comparing the two sides needs no list of drops, which could overflow.
void free_dropped_tables() {
  std::vector<protocol::TableKey> tables;
  for (const protocol::CachedColumn& column : cached_columns()) tables.push_back(column.table);
  tables.erase(std::unique(tables.begin(), tables.end()), tables.end());
  {
    const LockedDirectory directory;
    std::erase_if(tables, [&](const auto& key) { return !directory->entries_of(key).empty(); });
  }
  if (!tables.empty()) drop_from_engine(std::move(tables));
}

// Returns whether another round is needed.
bool do_round(WarmList& warm_list) {
  follow_flushed_wal();
  if (const auto device = known_device()) LockedDirectory()->follow_engine(device->token);
  bool has_dropped = false;
  bool is_empty = false;
  {
    const LockedDirectory directory;
    has_dropped = directory->take_news_of_drops();
    is_empty = directory->empty();
  }
  if (has_dropped) free_dropped_tables();
  start_waiting_load();
  start_upkeep();
  warm_list.tend();
  return !is_empty || warm_list.is_warming();
}

void forget_latch(int /*code*/, Datum /*argument*/) { LockedDirectory()->wal().worker = nullptr; }

[[noreturn]] void follow_forever() {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
  BackgroundWorkerUnblockSignals();
  on_shmem_exit(forget_latch, 0);
  LockedDirectory()->wal().worker = MyLatch;
  WarmList* warm_list = called_by_postgres([] { return new WarmList; });

  while (ShutdownRequestPending == 0) {
    if (ConfigReloadPending != 0) {
      ConfigReloadPending = 0;
      ProcessConfigFile(PGC_SIGHUP);
    }
    const bool is_needed = called_by_postgres([&] { return do_round(*warm_list); });
    // Talking to the engine may have used up a wake-up, so look again before a long sleep.
    const bool may_sleep = !is_needed && LockedDirectory()->empty() && ShutdownRequestPending == 0;
    WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (may_sleep ? 0 : WL_TIMEOUT), pause_ms,
              PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  }
  called_by_postgres([&] { warm_list->save(); });
  proc_exit(1);  // With 0 it would never be started again.
}

}  // namespace

void register_follower_worker() {
  BackgroundWorker worker = describe_worker("pg_gpu WAL follower", "pg_gpu_follower_main");
  worker.bgw_restart_time = restart_seconds;
  RegisterBackgroundWorker(&worker);
}

}  // namespace pg_gpu::postgres

void pg_gpu_follower_main(Datum /*argument*/) { pg_gpu::postgres::follow_forever(); }
