#include "postgres/costs/waits.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "postgres/common/shared_memory.h"
#include "postgres/costs/records.h"

extern "C" {
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/wait_event.h"
}

namespace pg_gpu::postgres {
namespace {

using namespace std::chrono_literals;

constexpr auto sampling_interval = 5ms;
constexpr double seconds_until_dozing = 2;
// The supervisor has other work too, and none while it waits for an engine.
constexpr double longest_gap_seconds = 0.5;

struct Account {
  std::atomic<double> waited_ms;
  double sampled_seconds;  // A leader's is charged once for all its workers.
};

struct SharedWaits {
  std::atomic<double> sampled_seconds;
  std::atomic<Latch*> dozing;  // The sampler's, while no backend has been at work.

  Account& of(const volatile PGPROC& backend) {
    return reinterpret_cast<Account*>(this + 1)[&backend - ProcGlobal->allProcs];
  }
};

SharedWaits* waits = nullptr;

std::uint32_t class_of(std::uint32_t event) { return event & 0xFF000000; }

bool is_waiting(std::uint32_t event) {
  return class_of(event) == PG_WAIT_LOCK || class_of(event) == PG_WAIT_TIMEOUT ||
         event == WAIT_EVENT_CLIENT_WRITE;
}

// Workers of extensions, ours too, idle under an event of the extension's.
bool is_idle(std::uint32_t event) {
  return class_of(event) == PG_WAIT_ACTIVITY || class_of(event) == PG_WAIT_EXTENSION ||
         (class_of(event) == PG_WAIT_CLIENT && !is_waiting(event));
}

}  // namespace

void reserve_waits() {
  const auto attach = [](void* memory, LWLock* /*lock*/, bool /*fresh*/) {
    waits = static_cast<SharedWaits*>(memory);
  };
  reserve_shared_area(
      {"pg_gpu waits", [] { return sizeof(SharedWaits) + MaxBackends * sizeof(Account); }, attach});
}

std::chrono::milliseconds sample_waits() {
  static double worked_seconds = 0;
  static bool was_dozing = false;
  const double now = now_in_seconds();
  const double gap_ms = (now - waits->sampled_seconds.exchange(now)) * 1000;
  if (was_dozing && waits->dozing == nullptr) worked_seconds = now;
  for (int i = 0; i < MaxBackends; ++i) {
    const volatile PGPROC& backend = ProcGlobal->allProcs[i];
    const std::uint32_t event = backend.wait_event_info;
    if (backend.pid == 0 || !OidIsValid(backend.databaseId) || is_idle(event)) continue;
    worked_seconds = now;
    if (was_dozing || !is_waiting(event)) continue;
    const PGPROC* leader = backend.lockGroupLeader;
    Account& account = waits->of(leader != nullptr ? *leader : backend);
    if (std::exchange(account.sampled_seconds, now) != now) account.waited_ms += gap_ms;
  }
  was_dozing = now > worked_seconds + seconds_until_dozing;
  waits->dozing = was_dozing ? MyLatch : nullptr;
  return was_dozing ? 1h : sampling_interval;
}

BusyTimer::BusyTimer()
    : started_seconds_(now_in_seconds()), waited_before_ms_(waits->of(*MyProc).waited_ms) {
  if (waits->dozing == nullptr) return;
  if (Latch* sampler = waits->dozing.exchange(nullptr)) SetLatch(sampler);
}

BusyTimer::Time BusyTimer::elapsed() const {
  const double now = now_in_seconds();
  return {(now - started_seconds_) * 1000, waits->of(*MyProc).waited_ms - waited_before_ms_,
          now < waits->sampled_seconds + longest_gap_seconds};
}

}  // namespace pg_gpu::postgres
