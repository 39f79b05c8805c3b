#include "postgres/monitoring/statements.h"

#include <array>

#include "postgres/common/ascii.h"
#include "postgres/common/privileges.h"
#include "postgres/common/recent_table.h"
#include "postgres/common/result_rows.h"
#include "postgres/common/role.h"
#include "postgres/common/shared_memory.h"
#include "postgres/common/signature.h"
#include "postgres/monitoring/workload.h"

extern "C" {
#include "miscadmin.h"
#include "utils/backend_status.h"

PG_FUNCTION_INFO_V1(pg_gpu_read_statements);
PG_FUNCTION_INFO_V1(pg_gpu_reset_statements);
}

namespace pg_gpu::postgres {
namespace {

struct Outcome {
  Oid database;
  Oid user;
  std::uint64_t query;
  std::array<char, 120> fallback_reason;
  std::uint64_t count;
  double milliseconds;
};
using Outcomes = RecentTable<Outcome, 2048>;

Outcomes* outcomes = nullptr;
LWLock* outcomes_lock = nullptr;

}  // namespace

void reserve_statement_counts() {
  const auto attach = [](void* memory, LWLock* lock, bool /*fresh*/) {
    outcomes = static_cast<Outcomes*>(memory);
    outcomes_lock = lock;
  };
  reserve_shared_area({"pg_gpu statements", [] { return sizeof(Outcomes); }, attach});
}

void count_for_statement(std::string_view fallback_reason, double milliseconds) {
  Outcome added{MyDatabaseId, GetUserId(), static_cast<std::uint64_t>(pgstat_get_my_query_id()),
                {},           1,           milliseconds};
  store_as_ascii(added.fallback_reason, fallback_reason);
  Signature key;
  key.add(added.database).add(added.user).add(added.query);
  key.add(std::hash<std::string_view>()(added.fallback_reason.data()));
  LWLockAcquire(outcomes_lock, LW_EXCLUSIVE);
  Outcome& all = outcomes->at(acting_role(), key.value());
  added.count += all.count;
  added.milliseconds += all.milliseconds;
  all = added;
  LWLockRelease(outcomes_lock);
}

extern "C" Datum pg_gpu_read_statements(PG_FUNCTION_ARGS) {
  const ResultRows rows = ResultRows::start(fcinfo);
  auto* copy = static_cast<Outcomes*>(palloc(sizeof(Outcomes)));
  LWLockAcquire(outcomes_lock, LW_SHARED);
  *copy = *outcomes;
  LWLockRelease(outcomes_lock);
  copy->for_each([&](const Outcome& each) {
    if (!may_see_statistics_of(each.user)) return;
    rows.add(each.database, each.user, each.query != 0 ? std::optional(each.query) : std::nullopt,
             each.fallback_reason[0] != 0 ? each.fallback_reason.data() : nullptr, each.count,
             each.milliseconds);
  });
  return 0;
}

extern "C" Datum pg_gpu_reset_statements(FunctionCallInfo /*call*/) {
  LWLockAcquire(outcomes_lock, LW_EXCLUSIVE);
  outcomes->clear();
  LWLockRelease(outcomes_lock);
  forget_workload();
  return 0;
}

}  // namespace pg_gpu::postgres
