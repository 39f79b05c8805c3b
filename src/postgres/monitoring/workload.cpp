#include "postgres/monitoring/workload.h"

#include <array>

#include "postgres/common/ascii.h"
#include "postgres/common/privileges.h"
#include "postgres/common/recent_table.h"
#include "postgres/common/result_rows.h"
#include "postgres/common/role.h"
#include "postgres/common/shared_memory.h"
#include "postgres/common/signature.h"

extern "C" {
#include "miscadmin.h"
#include "utils/backend_status.h"

PG_FUNCTION_INFO_V1(pg_gpu_read_workload);
}

namespace pg_gpu::postgres {
namespace {

struct Runs {
  Oid database;
  Oid user;
  std::uint64_t query;
  std::uint64_t statement;
  bool is_offloaded;
  std::array<char, 200> text;
  std::array<char, 200> reason;
  std::uint64_t count;
  StatementTimes times;
};
using Workload = RecentTable<Runs, 2048>;

Workload* workload = nullptr;
LWLock* workload_lock = nullptr;

}  // namespace

void reserve_workload() {
  const auto attach = [](void* memory, LWLock* lock, bool /*fresh*/) {
    workload = static_cast<Workload*>(memory);
    workload_lock = lock;
  };
  reserve_shared_area({"pg_gpu workload", [] { return sizeof(Workload); }, attach});
}

void add_to_workload(std::uint64_t statement, std::string_view text, bool is_offloaded,
                     std::string_view reason, const StatementTimes& times) {
  const auto query = static_cast<std::uint64_t>(pgstat_get_my_query_id());
  Runs first{MyDatabaseId, GetUserId(), query, statement, is_offloaded, {}, {}, 0, {}};
  store_as_ascii(first.text, text);
  store_as_ascii(first.reason, reason);
  Signature key;
  key.add(first.database).add(first.user).add(query).add(statement).add(is_offloaded ? 1 : 0);
  key.add(std::hash<std::string_view>()(first.reason.data()));
  LWLockAcquire(workload_lock, LW_EXCLUSIVE);
  Runs& all = workload->at(acting_role(), key.value());
  if (all.count == 0) all = first;
  ++all.count;
  for (const auto time :
       {&StatementTimes::ms, &StatementTimes::lost_ms, &StatementTimes::measured_saving_ms,
        &StatementTimes::estimated_saving_ms, &StatementTimes::gpu_saving_ms}) {
    all.times.*time += times.*time;
  }
  LWLockRelease(workload_lock);
}

void forget_workload() {
  LWLockAcquire(workload_lock, LW_EXCLUSIVE);
  workload->clear();
  LWLockRelease(workload_lock);
}

extern "C" Datum pg_gpu_read_workload(PG_FUNCTION_ARGS) {
  const ResultRows rows = ResultRows::start(fcinfo);
  auto* copy = static_cast<Workload*>(palloc(sizeof(Workload)));
  LWLockAcquire(workload_lock, LW_SHARED);
  *copy = *workload;
  LWLockRelease(workload_lock);
  copy->for_each([&](const Runs& each) {
    if (!may_see_statistics_of(each.user)) return;
    const StatementTimes& times = each.times;
    rows.add(each.database, each.user, each.query != 0 ? std::optional(each.query) : std::nullopt,
             each.statement, each.text.data(), each.is_offloaded,
             each.reason[0] != 0 ? each.reason.data() : nullptr, each.count, times.ms,
             times.lost_ms, times.measured_saving_ms, times.estimated_saving_ms,
             times.gpu_saving_ms);
  });
  return 0;
}

}  // namespace pg_gpu::postgres
