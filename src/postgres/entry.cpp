#include "postgres/admin/activity.h"
#include "postgres/admin/settings.h"
#include "postgres/admin/statements.h"
#include "postgres/admin/statistics.h"
#include "postgres/common/guard.h"
#include "postgres/common/postgres.h"
#include "postgres/costs/models.h"
#include "postgres/costs/records.h"
#include "postgres/costs/waits.h"
#include "postgres/executor/history.h"
#include "postgres/heap/background_load.h"
#include "postgres/heap/follower_worker.h"
#include "postgres/heap/load_progress.h"
#include "postgres/heap/shared_directory.h"
#include "postgres/link/engine_state.h"
#include "postgres/link/supervisor.h"
#include "postgres/link/transit.h"
#include "postgres/planner/hooks.h"

extern "C" {
#include "fmgr.h"
#include "miscadmin.h"

PG_MODULE_MAGIC;
}

namespace pg_gpu::postgres {
namespace {

void start_up() {
  define_settings();
  reserve_directory();
  reserve_statistics();
  reserve_statement_counts();
  reserve_activity();
  reserve_history();
  reserve_models();
  reserve_records();
  reserve_waits();
  reserve_engine_state();
  reserve_transit();
  register_supervisor();
  reserve_background_loads();
  reserve_load_progress();
  register_follower_worker();
  install_planner();
}

}  // namespace
}  // namespace pg_gpu::postgres

extern "C" void _PG_init() {
  // pg_upgrade loads each library to see that it exists, and restores the extension's functions.
  if (IsBinaryUpgrade && !process_shared_preload_libraries_in_progress) return;
  if (!process_shared_preload_libraries_in_progress) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("pg_gpu must be loaded via shared_preload_libraries"),
            errhint("Add pg_gpu to shared_preload_libraries in postgresql.conf, and restart the "
                    "server."));
  }
  pg_gpu::postgres::called_by_postgres(pg_gpu::postgres::start_up);
}
