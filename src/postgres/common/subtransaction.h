#pragma once

#include <chrono>
#include <functional>
#include <optional>

namespace pg_gpu::postgres {

// Both run `work` in a subtransaction, which they roll back if it throws. A user's cancel, a
// timeout or a conflict with recovery is thrown on, as PostgresError.

// Returns false for a PostgresError that is about the work, and at the deadline.
bool attempt(const std::function<void()>& work,
             std::optional<std::chrono::steady_clock::time_point> deadline = std::nullopt);

// Returns false if it had to cancel the work at the deadline, with any parallel workers that the
// work has started. The statement goes on.
bool finish_before(std::chrono::steady_clock::time_point deadline,
                   const std::function<void()>& work);

}  // namespace pg_gpu::postgres
