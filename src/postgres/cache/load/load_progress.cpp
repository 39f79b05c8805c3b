#include "postgres/cache/load/load_progress.h"

#include <algorithm>
#include <array>

#include "postgres/common/guard.h"
#include "postgres/common/privileges.h"
#include "postgres/common/result_rows.h"
#include "postgres/common/shared_memory.h"

extern "C" {
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

PG_FUNCTION_INFO_V1(pg_gpu_read_loads);
}

namespace pg_gpu::postgres {

struct LoadProgress::Row {
  int pid;  // 0 if the row is free.
  Oid database;
  Oid table;
  Loading reason;
  TimestampTz started;
  int segments_done;
  int segments;
};

namespace {

// Loads beyond these go unseen.
using Loads = std::array<LoadProgress::Row, 256>;

Loads* loads = nullptr;
LWLock* loads_lock = nullptr;

template <typename Change>
void with_loads(const Change& change) {
  LWLockAcquire(loads_lock, LW_EXCLUSIVE);
  change();
  LWLockRelease(loads_lock);
}

// A FATAL error runs no destructor.
void free_own_rows(int /*code*/, Datum /*argument*/) {
  with_loads([] {
    for (LoadProgress::Row& row : *loads) {
      if (row.pid == MyProcPid) row.pid = 0;
    }
  });
}

bool may_watch(Oid table) {
  bool is_gone = false;
  return may_see_all_statistics() ||
         pg_class_aclcheck_ext(table, GetUserId(), ACL_SELECT, &is_gone) == ACLCHECK_OK;
}

void list_loads(const ResultRows& rows) {
  constexpr std::array reasons{"", "query", "background", "prewarm", "upkeep", "restart"};
  Loads copy{};
  with_loads([&] { copy = *loads; });
  for (const LoadProgress::Row& row : copy) {
    if (row.pid == 0 || row.database != MyDatabaseId || !may_watch(row.table)) continue;
    rows.add(row.pid, row.table, reasons[static_cast<std::size_t>(row.reason)], row.started,
             row.segments_done, row.segments);
  }
}

}  // namespace

void reserve_load_progress() {
  const auto attach = [](void* memory, LWLock* lock, bool /*fresh*/) {
    loads = static_cast<Loads*>(memory);
    loads_lock = lock;
  };
  reserve_shared_area({"pg_gpu load progress", [] { return sizeof(Loads); }, attach});
}

LoadProgress::LoadProgress(Oid table, Loading reason, std::size_t segments) {
  if (segments == 0 || reason == Loading::never) return;
  static bool is_prepared_for_exit = false;
  if (!is_prepared_for_exit) call_postgres([] { on_shmem_exit(free_own_rows, 0); });
  is_prepared_for_exit = true;
  with_loads([&] {
    Row* vacant = std::ranges::find(*loads, 0, &Row::pid);
    if (vacant == loads->end()) return;
    row_ = vacant;
    *row_ = {MyProcPid,
             MyDatabaseId,
             table,
             reason,
             GetCurrentTimestamp(),
             0,
             static_cast<int>(segments)};
  });
}

LoadProgress::~LoadProgress() {
  if (row_ != nullptr) with_loads([&] { row_->pid = 0; });
}

void LoadProgress::advance() {
  if (row_ != nullptr) with_loads([&] { ++row_->segments_done; });
}

}  // namespace pg_gpu::postgres

Datum pg_gpu_read_loads(PG_FUNCTION_ARGS) {
  pg_gpu::postgres::list_loads(pg_gpu::postgres::ResultRows::start(fcinfo));
  PG_RETURN_VOID();
}
