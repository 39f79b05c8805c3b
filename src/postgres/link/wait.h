#pragma once

// Waits that end early when the process's latch is set, exit if the postmaster dies, and throw
// PostgresError for an interrupt.

#include <chrono>

namespace pg_gpu::postgres {

// `poll_events` is POLLIN or POLLOUT.
void wait_for_socket(int socket, short poll_events);

void wait_for_latch(std::chrono::milliseconds timeout);

}  // namespace pg_gpu::postgres
