#pragma once

#include <cstdint>

namespace pg_gpu::postgres {

// The columns of gpu.stats, counted over the whole server since it started.
enum class Counter : std::uint8_t {
  device_runs,
  fallbacks,
  pages_from_cache,
  pages_from_heap,
  runs_in_pieces,
  temporary_bytes,
  verified,
  differences,
  host_runs,
  native_runs,
  missed_deadlines,
  printed_rows
};

// Only while the library is being preloaded.
void reserve_statistics();

void count(Counter counter, std::uint64_t amount = 1);

}  // namespace pg_gpu::postgres
