#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/load/load_progress.h"
#include "postgres/cache/maintenance/background_load.h"
#include "postgres/cache/maintenance/follower_worker.h"
#include "postgres/common/guard.h"
#include "postgres/common/postgres.h"
#include "postgres/common/settings.h"
#include "postgres/costs/models.h"
#include "postgres/costs/records.h"
#include "postgres/costs/waits.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/engine_client/transit.h"
#include "postgres/executor/hooks.h"
#include "postgres/monitoring/activity.h"
#include "postgres/monitoring/counters.h"
#include "postgres/monitoring/statements.h"
#include "postgres/monitoring/workload.h"
#include "postgres/planner/hooks.h"
#include "postgres/policy/history.h"
#include "postgres/supervisor/supervisor.h"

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
  reserve_workload();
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
  install_executor();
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
