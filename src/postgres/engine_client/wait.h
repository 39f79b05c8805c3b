#pragma once

// Waits that end early when the process's latch is set, exit if the postmaster dies, and throw
// PostgresError for an interrupt.

#include <chrono>
#include <optional>

#include "protocol/messages.h"

namespace pg_gpu::postgres {

// `poll_events` is POLLIN or POLLOUT. `phase` names the wait event.
void wait_for_socket(int socket, short poll_events,
                     std::optional<std::chrono::milliseconds> timeout,
                     protocol::Phase phase = protocol::Phase::running);

void wait_for_latch(std::chrono::milliseconds timeout);

}  // namespace pg_gpu::postgres
