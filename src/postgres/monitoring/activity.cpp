#include "postgres/monitoring/activity.h"

#include <array>
#include <atomic>

#include "postgres/common/guard.h"
#include "postgres/common/privileges.h"
#include "postgres/common/result_rows.h"
#include "postgres/common/shared_memory.h"

extern "C" {
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "utils/backend_status.h"
#include "utils/timestamp.h"

PG_FUNCTION_INFO_V1(pg_gpu_read_activity);
}

namespace pg_gpu::postgres {
namespace {

constexpr std::array phase_names{"running", "compiling", "queued", "reading"};
constexpr int reading = phase_names.size() - 1;

// Only its backend writes it.
struct Slot {
  std::atomic<int> pid;  // 0 while no fragment runs.
  std::atomic<Oid> user;
  std::atomic<int> phase;
  std::atomic<std::uint64_t> query;
  std::atomic<TimestampTz> started;
};

struct SharedActivity {
  alignas(Slot) std::atomic<int> running;

  Slot* slots() { return reinterpret_cast<Slot*>(this + 1); }  // One for each backend.
};

SharedActivity* activity = nullptr;
int depth = 0;  // Fragments nest, through their feeds.

Slot& own_slot() { return activity->slots()[MyProc - ProcGlobal->allProcs]; }

// A FATAL error runs no destructor.
void leave(int /*code*/, Datum /*argument*/) {
  if (own_slot().pid.exchange(0) != 0) --activity->running;
}

}  // namespace

void reserve_activity() {
  reserve_shared_area({"pg_gpu activity",
                       [] { return sizeof(SharedActivity) + MaxBackends * sizeof(Slot); },
                       [](void* memory, LWLock* /*lock*/, bool /*fresh*/) {
                         activity = static_cast<SharedActivity*>(memory);
                       }});
}

Activity::Activity() {
  static bool is_prepared_for_exit = false;
  if (!is_prepared_for_exit) call_postgres([] { on_shmem_exit(leave, 0); });
  is_prepared_for_exit = true;
  if (depth++ != 0) return;
  Slot& slot = own_slot();
  slot.user = GetUserId();
  slot.phase = reading;
  slot.query = pgstat_get_my_query_id();
  slot.started = GetCurrentTimestamp();
  slot.pid = MyProcPid;
  ++activity->running;
}

Activity::~Activity() {
  own_slot().phase = reading;
  if (--depth == 0) leave(0, 0);
}

void report_phase(protocol::Phase phase) {
  if (depth != 0 && static_cast<int>(phase) < reading) own_slot().phase = static_cast<int>(phase);
}

int running_fragments() { return activity->running; }

extern "C" Datum pg_gpu_read_activity(PG_FUNCTION_ARGS) {
  const ResultRows rows = ResultRows::start(fcinfo);
  for (int i = 0; i < MaxBackends; ++i) {
    const Slot& slot = activity->slots()[i];
    const int pid = slot.pid;
    if (pid == 0 || !may_see_statistics_of(slot.user)) continue;
    const std::uint64_t query = slot.query;
    rows.add(pid, slot.user.load(), query != 0 ? std::optional(query) : std::nullopt,
             phase_names[slot.phase], slot.started.load());
  }
  return 0;
}

}  // namespace pg_gpu::postgres
