#pragma once

#include "postgres/common/postgres.h"

extern "C" {
#include "postmaster/bgworker.h"
}

namespace pg_gpu::postgres {

// One that runs `function` of this library once, with no database, on hot standbys too.
inline BackgroundWorker describe_worker(const char* name, const char* function) {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS;
  worker.bgw_start_time = BgWorkerStart_ConsistentState;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  strlcpy(worker.bgw_name, name, sizeof worker.bgw_name);
  strlcpy(worker.bgw_type, name, sizeof worker.bgw_type);
  strlcpy(worker.bgw_library_name, "pg_gpu", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, function, sizeof worker.bgw_function_name);
  return worker;
}

}  // namespace pg_gpu::postgres
