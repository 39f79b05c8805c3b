#pragma once

#include <functional>

namespace pg_gpu::postgres {

// Rolls back whatever `work` throws out of, and throws that on.
void in_subtransaction(const std::function<void()>& work);

// Likewise, but returns false for a PostgresError that is about the work; a cancel, a timeout or a
// conflict is thrown on.
bool attempt(const std::function<void()>& work);

}  // namespace pg_gpu::postgres
