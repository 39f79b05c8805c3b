#include "postgres/engine_client/wait.h"

#include <poll.h>

#include <algorithm>
#include <climits>

#include "postgres/common/guard.h"

extern "C" {
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"
}

namespace pg_gpu::postgres {
namespace {

uint32 wait_event([[maybe_unused]] const char* name) {
#if PG_VERSION_NUM >= 170000
  return WaitEventExtensionNew(name);
#else
  return PG_WAIT_EXTENSION;
#endif
}

void wait_for(int events, int socket, long timeout_ms, const char* name) {
  call_postgres([=] {
    CHECK_FOR_INTERRUPTS();
    WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | events, socket, timeout_ms,
                      wait_event(name));
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  });
}

}  // namespace

void wait_for_socket(int socket, short poll_events,
                     std::optional<std::chrono::milliseconds> timeout, protocol::Phase phase) {
  const int event = poll_events == POLLOUT ? WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE;
  const char* name = phase == protocol::Phase::compiling ? "GpuCompile"
                     : phase == protocol::Phase::queued  ? "GpuMemory"
                                                         : "GpuEngine";
  wait_for(event | (timeout ? WL_TIMEOUT : 0), socket,
           timeout ? std::min<long>(timeout->count(), INT_MAX) : -1, name);
}

void wait_for_latch(std::chrono::milliseconds timeout) {
  wait_for(WL_TIMEOUT, PGINVALID_SOCKET, timeout.count(), "GpuEngineStart");
}

}  // namespace pg_gpu::postgres
