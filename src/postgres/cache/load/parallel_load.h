#pragma once

#include <cstdint>

#include "postgres/cache/directory/segment_plan.h"
#include "postgres/cache/load/supply.h"

namespace pg_gpu::postgres {

// If the cache lacks the columns in several segments of a cacheable table, loads them together
// with parallel workers under `snapshot`, and returns how many pages they read. The caller loads
// whatever they did not, as if there had been none. Throws DeviceFailure as a LoadPace does.
std::uint64_t load_in_parallel(const Connection& connection, const RunInput& input,
                               Snapshot snapshot, Loading loading, LoadAllowance allowance = {});

// About how many processes would load that many pages at once, each on a core of its own.
int loading_processes(double pages, std::uint32_t span);

}  // namespace pg_gpu::postgres
