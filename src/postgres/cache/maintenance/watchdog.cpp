#include "postgres/cache/maintenance/watchdog.h"

#include <atomic>
#include <cmath>
#include <ctime>

extern "C" {
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr int look_every_ms = 10;
constexpr int renew_snapshot_ms = 250;
constexpr int longest_snapshot_ms = 1000;
constexpr int most_looks_at_waiting_replay = 3;

// A signal handler shares all of this.
Oid watched_table = InvalidOid;
const volatile bool* told_to_leave = nullptr;
std::atomic<Cancelled> cancelled = Cancelled::no;
std::atomic<TimestampTz> snapshot_taken = 0;  // 0 while there is none.
std::atomic<double> processor_at_snapshot_ms = 0;
std::atomic<bool> wants_new_snapshot = false;
std::atomic<int> looks_at_waiting_replay = 0;  // Under this snapshot.
std::atomic<double> processor_limit_ms = INFINITY;

// A signal handler can take no lock. What it reads stays in shared memory, and a torn value costs
// at most a load.
template <typename Test>
bool any_process(Test test) {
  for (std::uint32_t i = 0; i < ProcGlobal->allProcCount; ++i) {
    if (test(ProcGlobal->allProcs[i])) return true;
  }
  return false;
}

bool awaits_table(const volatile PGPROC& process) {
  const LOCK* lock = process.waitLock;
  return lock != nullptr && process.waitLockMode == AccessExclusiveLock &&
         lock->tag.locktag_type == LOCKTAG_RELATION && lock->tag.locktag_field1 == MyDatabaseId &&
         lock->tag.locktag_field2 == watched_table;
}

bool replay_awaits_snapshot(const volatile PGPROC& process) {
  return process.wait_event_info == WAIT_EVENT_RECOVERY_CONFLICT_SNAPSHOT;
}

Cancelled look_at_snapshot(TimestampTz taken) {
  const TimestampTz now = GetCurrentTimestamp();
  if (any_process(replay_awaits_snapshot)) ++looks_at_waiting_replay;
  wants_new_snapshot =
      looks_at_waiting_replay != 0 || TimestampDifferenceExceeds(taken, now, renew_snapshot_ms);
  if (looks_at_waiting_replay > most_looks_at_waiting_replay) return Cancelled::in_the_way;
  if (!TimestampDifferenceExceeds(taken, now, longest_snapshot_ms)) return Cancelled::no;
  // A page that has waited for a lock, a disk or a core may be quicker the next time.
  const bool has_worked = 2 * (processor_ms() - processor_at_snapshot_ms) > longest_snapshot_ms;
  return has_worked ? Cancelled::too_slow : Cancelled::in_the_way;
}

void look_around() {
  if (cancelled != Cancelled::no) return;
  if (*told_to_leave || any_process(awaits_table)) {
    cancelled = Cancelled::in_the_way;
  } else if (processor_ms() > processor_limit_ms) {
    cancelled = Cancelled::too_slow;
  } else if (const TimestampTz taken = snapshot_taken) {
    cancelled = look_at_snapshot(taken);
  }
  if (cancelled == Cancelled::no) return;
  QueryCancelPending = 1;
  InterruptPending = 1;
}

TimeoutId timer() {
  static const TimeoutId registered = RegisterTimeout(USER_TIMEOUT, look_around);
  return registered;
}

}  // namespace

void start_watchdog(Oid table, const volatile bool& is_told_to_leave) {
  watched_table = table;
  told_to_leave = &is_told_to_leave;
  cancelled = Cancelled::no;
  processor_limit_ms = INFINITY;
  watch_snapshot(false);
  const TimestampTz first_look = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), look_every_ms);
  enable_timeout_every(timer(), first_look, look_every_ms);
}

Cancelled stop_watchdog() {
  disable_timeout(timer(), false);
  if (cancelled != Cancelled::no) QueryCancelPending = 0;
  return cancelled;
}

void watch_snapshot(bool is_held) {
  processor_at_snapshot_ms = processor_ms();
  snapshot_taken = is_held ? GetCurrentTimestamp() : 0;
  looks_at_waiting_replay = 0;
  wants_new_snapshot = false;
}

bool is_snapshot_in_the_way() { return wants_new_snapshot; }

double processor_ms() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
}

void watch_processor(double limit_ms) { processor_limit_ms = limit_ms; }

}  // namespace pg_gpu::postgres
