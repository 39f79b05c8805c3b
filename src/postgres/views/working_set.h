#pragma once

#include <cstdint>

namespace pg_gpu::postgres {

// What the cache would take with all pages of all the columns that the server's statements want.
struct WorkingSet {
  std::uint64_t bytes = 0;
  std::uint64_t cached_bytes = 0;  // The others are estimated.
  std::uint64_t host_bytes = 0;    // Of the cached ones, those that lie on no GPU.
};

// Asks the engine. Throws PostgresError.
WorkingSet working_set();

}  // namespace pg_gpu::postgres
