#include "postgres/cache/maintenance/background_load.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <optional>

#include "postgres/cache/maintenance/upkeep.h"
#include "postgres/cache/maintenance/utility_hook.h"
#include "postgres/cache/scan/table.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"
#include "postgres/common/recent_table.h"
#include "postgres/common/shared_memory.h"
#include "postgres/common/workers.h"

extern "C" {
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

PGDLLEXPORT void pg_gpu_loader_main(Datum ticket);
}

namespace pg_gpu::postgres {

namespace {

// Beside upkeep's. Each takes one of max_worker_processes from parallel queries.
constexpr int max_workers = 2;

// For how long a request stands in the way of another for the same table.
constexpr int start_allowance_ms = 10'000;
constexpr int rest_after_success_ms = 1'000;
constexpr int rest_after_failure_ms = 60'000;
constexpr int longest_wait_ms = 300'000;

enum class Stage : std::uint8_t { waiting, starting, running, resting };

struct Request {
  std::uint32_t ticket = 0;
  Stage stage = Stage::starting;
  TimestampTz expiry = 0;  // Unless it is running. So a worker that never starts blocks nothing.
  LoadRequest load;
  std::uint64_t statement = 0;  // That pays for it.
  bool must_give_way = false;

  bool stands(TimestampTz now) const { return stage == Stage::running || now < expiry; }
  bool is_busy(TimestampTz now) const {
    return stands(now) && (stage == Stage::starting || stage == Stage::running);
  }
};

struct Requests {
  std::uint32_t last_ticket = 0;
  std::array<Request, 64> slots;
  // In milliseconds: what each statement's loads have taken, and what one of them that passed its
  // budget would have needed.
  RecentTable<double, 4096> ledger;
};

Requests* requests = nullptr;
LWLock* requests_lock = nullptr;

int rest_ms = rest_after_failure_ms;  // In a worker: for its request, should it exit now.

std::uint64_t key_of_need(const LoadRequest& load, std::uint64_t statement) {
  return statement + load.table.file + std::hash<AttributeSet>{}(load.columns.attributes) +
         std::hash<std::string_view>{}({load.columns.derivations.data(), max_derivation_bytes});
}

double from_ledger(protocol::Role role, std::uint64_t key) {
  const double* found = requests->ledger.find(role, key);
  return found != nullptr ? *found : 0;
}

double remaining_ms(const LoadRequest& load, std::uint64_t statement) {
  return load.budget_ms - (statement != 0 ? from_ledger(load.role, statement) : 0);
}

bool has_turn(const LoadRequest& load, TimestampTz now) {
  if (load.reason == Loading::upkeep) return true;
  int workers = 0;
  for (const Request& request : requests->slots) {
    if (!request.is_busy(now) || request.load.reason == Loading::upkeep) continue;
    if (request.load.table == load.table || ++workers == max_workers) return false;
  }
  return true;
}

std::uint32_t give_turn(Request& request, TimestampTz now) {
  request.stage = Stage::starting;
  request.expiry = TimestampTzPlusMilliseconds(now, start_allowance_ms);
  return request.ticket;
}

// Returns a ticket if a worker is to start. Otherwise a query's request waits, together with its
// role's others for the table, unless a derived column could make them all fail.
std::optional<std::uint32_t> file_request(const LoadRequest& load, std::uint64_t statement) {
  if (remaining_ms(load, statement) <= from_ledger(load.role, key_of_need(load, statement)))
    return {};
  const TimestampTz now = GetCurrentTimestamp();
  Request* vacant = nullptr;
  int vacancies = 0;
  int of_role = 0;
  for (Request& request : requests->slots) {
    LoadRequest& other = request.load;
    if (request.stands(now) && other.role == load.role) ++of_role;
    if (!request.stands(now)) {
      vacant = &request;
      ++vacancies;
    } else if (other.table == load.table && other.reason == load.reason &&
               other.role == load.role) {
      if (other.columns == load.columns) return {};
      if (request.stage == Stage::waiting && !other.columns.has_derivations() &&
          !load.columns.has_derivations()) {
        other.columns.attributes |= load.columns.attributes;
        return {};
      }
    }
  }
  const bool starts = has_turn(load, now);
  // However many requests a role has, it leaves room for others'.
  if (vacant == nullptr || of_role >= 3 * vacancies ||
      (!starts && load.reason != Loading::background))
    return {};
  *vacant = {.ticket = ++requests->last_ticket,
             .stage = Stage::waiting,
             .expiry = TimestampTzPlusMilliseconds(now, longest_wait_ms),
             .load = load,
             .statement = statement};
  return starts ? std::optional(give_turn(*vacant, now)) : std::nullopt;
}

std::optional<std::uint32_t> next_turn() {
  const TimestampTz now = GetCurrentTimestamp();
  for (Request& request : requests->slots) {
    if (request.stage == Stage::waiting && request.stands(now) && has_turn(request.load, now)) {
      return give_turn(request, now);
    }
  }
  return {};
}

// Null if the request has expired and made way for another. A running one stays where it is.
const Request* move_on(std::uint32_t ticket, Stage stage, int for_ms) {
  const Request* found = nullptr;
  LWLockAcquire(requests_lock, LW_EXCLUSIVE);
  for (Request& request : requests->slots) {
    if (request.ticket != ticket) continue;
    request.stage = stage;
    request.expiry = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), for_ms);
    found = &request;
  }
  LWLockRelease(requests_lock);
  return found;
}

bool start_worker(std::uint32_t ticket) {
  BackgroundWorker worker = describe_worker("pg_gpu loader", "pg_gpu_loader_main");
  worker.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_main_arg = UInt32GetDatum(ticket);
  if (RegisterDynamicBackgroundWorker(&worker, nullptr)) return true;
  move_on(ticket, Stage::resting, rest_after_success_ms);
  return false;
}

void finish_request(int /*code*/, Datum ticket) {
  move_on(DatumGetUInt32(ticket), Stage::resting, rest_ms);
}

// The statement's other loads may have spent some of the budget while this one waited.
void serve_within_budget(const Request& request) {
  LoadRequest load = request.load;
  LWLockAcquire(requests_lock, LW_SHARED);
  load.budget_ms = remaining_ms(load, request.statement);
  LWLockRelease(requests_lock);
  const LoadReport report = load.budget_ms > 0 ? run_loader(load, request.must_give_way)
                                               : LoadReport{LoadReport::Outcome::unfinished};
  if (report.outcome != LoadReport::Outcome::failed) rest_ms = rest_after_success_ms;
  if (request.statement == 0) return;
  LWLockAcquire(requests_lock, LW_EXCLUSIVE);
  requests->ledger.at(load.role, request.statement) += report.spent_ms;
  if (report.needed_ms != 0)
    requests->ledger.at(load.role, key_of_need(load, request.statement)) = report.needed_ms;
  LWLockRelease(requests_lock);
}

// Returns whether any is still at work there.
bool tell_loaders_to_leave(Oid database) {
  const TimestampTz now = GetCurrentTimestamp();
  bool any = false;
  LWLockAcquire(requests_lock, LW_EXCLUSIVE);
  for (Request& request : requests->slots) {
    if (request.load.table.database != database || !request.is_busy(now)) continue;
    any = request.must_give_way = true;
  }
  LWLockRelease(requests_lock);
  return any;
}

void clear_of_loaders(Oid database) {
  constexpr int most_waited_ms = 2000;
  for (int ms = 0; ms < most_waited_ms && tell_loaders_to_leave(database); ++ms) {
    CHECK_FOR_INTERRUPTS();
    pg_usleep(1000);
  }
}

void serve_request(Datum ticket) {
  pqsignal(SIGTERM, die);
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  on_shmem_exit(finish_request, ticket);
  const Request* request = move_on(DatumGetUInt32(ticket), Stage::running, 0);
  if (request == nullptr) return;
  setpriority(PRIO_PROCESS, 0, protocol::background_niceness);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnectionByOid(request->load.table.database, InvalidOid,
                                            BGWORKER_BYPASS_ALLOWCONN);

  if (request->load.reason != Loading::upkeep) {
    pgstat_report_activity(STATE_RUNNING, "caching a table");
    return serve_within_budget(*request);
  }
  pgstat_report_activity(STATE_RUNNING, "keeping the cache current");
  rest_ms = rest_after_success_ms;  // A table that fails has its own rest.
  keep_database_current(request->must_give_way);
  if (!request->must_give_way) rest_ms = 0;
}

void attach(void* memory, LWLock* lock, bool /*fresh*/) {
  requests = static_cast<Requests*>(memory);
  requests_lock = lock;
}

}  // namespace

void reserve_background_loads() {
  reserve_shared_area(
      {.name = "pg_gpu loads", .size = [] { return sizeof(Requests); }, .attach = attach});
  install_utility_hook(clear_of_loaders);
}

bool request_load(const LoadRequest& load, std::uint64_t statement) {
  return call_postgres([&] {
    LWLockAcquire(requests_lock, LW_EXCLUSIVE);
    const std::optional<std::uint32_t> ticket = file_request(load, statement);
    LWLockRelease(requests_lock);
    return ticket && start_worker(*ticket);
  });
}

void start_waiting_load() {
  call_postgres([] {
    LWLockAcquire(requests_lock, LW_EXCLUSIVE);
    const std::optional<std::uint32_t> ticket = next_turn();
    LWLockRelease(requests_lock);
    if (ticket) start_worker(*ticket);
  });
}

bool is_loading_for(Loading reason) {
  const TimestampTz now = GetCurrentTimestamp();
  LWLockAcquire(requests_lock, LW_SHARED);
  const bool found = std::ranges::any_of(requests->slots, [&](const Request& request) {
    return request.load.reason == reason && request.is_busy(now);
  });
  LWLockRelease(requests_lock);
  return found;
}

void start_upkeep() {
  if (is_loading_for(Loading::upkeep)) return;
  for (const Oid database : databases_due_for_upkeep()) {
    if (request_load({{.database = database}, Loading::upkeep, {}, protocol::no_role, INFINITY}))
      return;
  }
}

void load_in_background(const RunInput& input, LoadBudget budget) {
  if (!is_cacheable(input.table)) return;
  request_load({table_key(input.table), Loading::background, ColumnChoice::of(input.columns),
                input.role, budget.milliseconds},
               budget.statement);
}

}  // namespace pg_gpu::postgres

void pg_gpu_loader_main(Datum ticket) { pg_gpu::postgres::serve_request(ticket); }
