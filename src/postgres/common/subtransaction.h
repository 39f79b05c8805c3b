#pragma once

#include <functional>

namespace pg_gpu::postgres {

// Runs `work`, which throws PostgresError, in a subtransaction. Returns false if it raised an error
// that is about the work; a cancel, a timeout or a conflict is thrown on.
bool attempt(const std::function<void()>& work);

}  // namespace pg_gpu::postgres
