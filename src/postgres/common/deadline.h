#pragma once

#include <chrono>
#include <functional>

namespace pg_gpu::postgres {

// Runs `work` in a subtransaction, and cancels it at the deadline, even within one call of a
// function, and with any parallel workers that it has started. Returns false if it did; the
// statement goes on. A user's cancel and statement_timeout are thrown on, as PostgresError.
bool finish_before(std::chrono::steady_clock::time_point deadline,
                   const std::function<void()>& work);

}  // namespace pg_gpu::postgres
