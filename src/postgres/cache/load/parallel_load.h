#pragma once

#include <cstdint>

#include "postgres/cache/directory/segment_plan.h"
#include "postgres/cache/load/supply.h"

namespace pg_gpu::postgres {

// If the cache lacks the columns in several segments of a cacheable table, has parallel workers
// load them under `snapshot`, and returns how many pages they read. The caller loads whatever they
// did not, as if there had been none.
std::uint64_t load_in_parallel(const Connection& connection, const RunInput& input,
                               Snapshot snapshot, Loading loading);

}  // namespace pg_gpu::postgres
