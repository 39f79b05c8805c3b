#include "postgres/link/wait.h"

#include <poll.h>

#include "postgres/common/guard.h"

extern "C" {
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"
}

namespace pg_gpu::postgres {
namespace {

void wait_for(int events, int socket, long timeout_ms) {
  call_postgres([=] {
    CHECK_FOR_INTERRUPTS();
    WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | events, socket, timeout_ms,
                      PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  });
}

}  // namespace

void wait_for_socket(int socket, short poll_events) {
  wait_for(poll_events == POLLOUT ? WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE, socket, -1);
}

void wait_for_latch(std::chrono::milliseconds timeout) {
  wait_for(WL_TIMEOUT, PGINVALID_SOCKET, timeout.count());
}

}  // namespace pg_gpu::postgres
