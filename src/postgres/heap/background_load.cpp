#include "postgres/heap/background_load.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <optional>

#include "postgres/common/guard.h"
#include "postgres/common/shared_memory.h"
#include "postgres/common/workers.h"
#include "postgres/heap/compatibility.h"
#include "postgres/heap/give_way.h"
#include "postgres/heap/load.h"
#include "postgres/heap/shared_directory.h"
#include "postgres/heap/table.h"

extern "C" {
#include "access/relation.h"
#include "access/xact.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

PGDLLEXPORT void pg_gpu_loader_main(Datum ticket);
}

namespace pg_gpu::postgres {

namespace {

// Each takes one of max_worker_processes from parallel queries.
constexpr int max_workers = 2;
constexpr int engine_patience_ms = 10'000;

// For how long a request stands in the way of another for the same table.
constexpr int start_allowance_ms = 10'000;
constexpr int rest_after_success_ms = 1'000;
constexpr int rest_after_failure_ms = 60'000;
constexpr int longest_wait_ms = 300'000;

enum class Stage : std::uint8_t { waiting, starting, running, resting, loaded };

struct Request {
  std::uint32_t ticket = 0;
  Stage stage = Stage::starting;
  TimestampTz expiry = 0;  // Unless it is running. So a worker that never starts blocks nothing.
  protocol::TableKey table;
  Loading reason = Loading::background;
  ColumnChoice columns;
  bool must_give_way = false;

  bool stands(TimestampTz now) const { return stage == Stage::running || now < expiry; }
  bool is_busy(TimestampTz now) const {
    return stands(now) && (stage == Stage::starting || stage == Stage::running);
  }
};

struct Requests {
  std::uint32_t last_ticket = 0;
  std::array<Request, 64> slots;
};

Requests* requests = nullptr;
LWLock* requests_lock = nullptr;

enum class Outcome : std::uint8_t { failed, skipped, loaded };
Outcome outcome = Outcome::failed;  // In a worker.

bool has_turn(const protocol::TableKey& table, TimestampTz now) {
  int workers = 0;
  for (const Request& request : requests->slots) {
    if (request.is_busy(now) && (request.table == table || ++workers == max_workers)) return false;
  }
  return true;
}

std::uint32_t give_turn(Request& request, TimestampTz now) {
  request.stage = Stage::starting;
  request.expiry = TimestampTzPlusMilliseconds(now, start_allowance_ms);
  return request.ticket;
}

// Returns a ticket if a worker is to start. Otherwise a query's request waits, together with the
// others for its table.
std::optional<std::uint32_t> file_request(const protocol::TableKey& table,
                                          const ColumnChoice& columns, Loading reason) {
  const TimestampTz now = GetCurrentTimestamp();
  Request* vacant = nullptr;
  for (Request& request : requests->slots) {
    if (!request.stands(now)) {
      vacant = &request;
    } else if (request.table == table && request.reason == reason) {
      if (request.stage == Stage::waiting) request.columns.include(columns);
      if (request.stage == Stage::waiting || request.columns == columns) return {};
    }
  }
  const bool starts = has_turn(table, now);
  if (vacant == nullptr || (!starts && reason != Loading::background)) return {};
  *vacant = {.ticket = ++requests->last_ticket,
             .stage = Stage::waiting,
             .expiry = TimestampTzPlusMilliseconds(now, longest_wait_ms),
             .table = table,
             .reason = reason,
             .columns = columns};
  return starts ? std::optional(give_turn(*vacant, now)) : std::nullopt;
}

std::optional<std::uint32_t> next_turn() {
  const TimestampTz now = GetCurrentTimestamp();
  for (Request& request : requests->slots) {
    if (request.stage == Stage::waiting && request.stands(now) && has_turn(request.table, now)) {
      return give_turn(request, now);
    }
  }
  return {};
}

// Null if the request has expired and made way for another. A running one stays where it is.
const Request* move_on(std::uint32_t ticket, Stage stage, int rest_ms) {
  const Request* found = nullptr;
  LWLockAcquire(requests_lock, LW_EXCLUSIVE);
  for (Request& request : requests->slots) {
    if (request.ticket != ticket) continue;
    request.stage = stage;
    request.expiry = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), rest_ms);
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

// Returns false if the engine could not take the table.
bool try_to_load(Relation table, const Request& request) {
  if (!is_cacheable(table)) return true;
  try {
    Connection connection(engine_patience_ms);
    const RunInput input = table_input(table, request.columns.in(table));
    const LoadedPages pages = load_table(connection, input, GetActiveSnapshot(), request.reason);
    return !pages.is_cache_full || request.reason != Loading::background;
  } catch (const DeviceFailure& failed) {
    call_postgres([&] {
      ereport(LOG, errmsg("pg_gpu could not cache table \"%s\": %s", RelationGetRelationName(table),
                          failed.failure.reason.c_str()));
    });
    return false;
  }
}

void finish_request(int /*code*/, Datum ticket) {
  move_on(DatumGetUInt32(ticket), outcome == Outcome::loaded ? Stage::loaded : Stage::resting,
          outcome == Outcome::failed ? rest_after_failure_ms : rest_after_success_ms);
}

Outcome load_if_possible(const Request& request) {
  if (!OidIsValid(get_extension_oid("pg_gpu", true))) {
    LockedDirectory()->drop_database(request.table.database);
    return Outcome::skipped;
  }
  // Behind DDL it would only keep a worker from other tables. Whoever needs it asks again.
  const Oid id = relation_stored_in(request.table);
  const bool is_locked = OidIsValid(id) && ConditionalLockRelationOid(id, AccessShareLock);
  Relation table = is_locked ? try_relation_open(id, NoLock) : nullptr;
  if (table == nullptr) return Outcome::skipped;
  PushActiveSnapshot(GetTransactionSnapshot());
  give_way_on(id, request.must_give_way);
  const bool is_done = called_by_postgres([&] {
    try {
      return try_to_load(table, request);
    } catch (const PostgresError&) {
      if (!is_giving_way()) throw;
      return false;
    }
  });
  if (is_giving_way()) return Outcome::skipped;
  PopActiveSnapshot();
  relation_close(table, NoLock);
  return is_done ? Outcome::loaded : Outcome::failed;
}

// Returns whether any is still at work there.
bool tell_loaders_to_leave(Oid database) {
  const TimestampTz now = GetCurrentTimestamp();
  bool any = false;
  LWLockAcquire(requests_lock, LW_EXCLUSIVE);
  for (Request& request : requests->slots) {
    if (request.table.database != database || !request.is_busy(now)) continue;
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
  on_shmem_exit(finish_request, ticket);
  const Request* request = move_on(DatumGetUInt32(ticket), Stage::running, 0);
  if (request == nullptr) return;
  setpriority(PRIO_PROCESS, 0, protocol::background_niceness);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnectionByOid(request->table.database, InvalidOid,
                                            BGWORKER_BYPASS_ALLOWCONN);

  SetCurrentStatementStartTimestamp();
  StartTransactionCommand();
  XactIsoLevel = XACT_READ_COMMITTED;
  pgstat_report_activity(STATE_RUNNING, "caching a table");
  outcome = load_if_possible(*request);
  is_giving_way() ? AbortCurrentTransaction() : CommitTransactionCommand();
}

void attach(void* memory, LWLock* lock, bool /*fresh*/) {
  requests = static_cast<Requests*>(memory);
  requests_lock = lock;
}

}  // namespace

void reserve_background_loads() {
  reserve_shared_area(
      {.name = "pg_gpu loads", .size = [] { return sizeof(Requests); }, .attach = attach});
  before_database_commands(clear_of_loaders);
}

std::optional<std::uint32_t> request_load(const protocol::TableKey& table, const Columns& columns,
                                          Loading reason) {
  const ColumnChoice wanted = ColumnChoice::of(columns);
  return call_postgres([&] {
    LWLockAcquire(requests_lock, LW_EXCLUSIVE);
    const std::optional<std::uint32_t> ticket = file_request(table, wanted, reason);
    LWLockRelease(requests_lock);
    return ticket && start_worker(*ticket) ? ticket : std::nullopt;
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
    return request.reason == reason && request.is_busy(now);
  });
  LWLockRelease(requests_lock);
  return found;
}

bool has_loaded(std::uint32_t ticket) {
  LWLockAcquire(requests_lock, LW_SHARED);
  const bool found = std::ranges::any_of(requests->slots, [&](const Request& request) {
    return request.ticket == ticket && request.stage == Stage::loaded;
  });
  LWLockRelease(requests_lock);
  return found;
}

void load_in_background(Relation table, const Columns& columns) {
  if (is_cacheable(table)) request_load(table_key(table), columns, Loading::background);
}

}  // namespace pg_gpu::postgres

void pg_gpu_loader_main(Datum ticket) { pg_gpu::postgres::serve_request(ticket); }
