#pragma once

#include <cstdint>
#include <optional>

#include "postgres/cache/directory/segment_plan.h"
#include "postgres/cache/load/supply.h"
#include "postgres/cache/maintenance/loader.h"

namespace pg_gpu::postgres {

// Reserves the shared memory of load_in_background, and installs its hook. Only while the library
// is being preloaded.
void reserve_background_loads();

// What all loads for one statement may take together, of a core's time.
struct LoadBudget {
  std::uint64_t statement;
  double milliseconds;
};
// Has a background worker cache the columns, unless one is at it, the table cannot be cached, or
// the budget is known not to suffice. Returns at once.
void load_in_background(const RunInput& input, LoadBudget budget);

// The same, from any process. Returns whether a worker was started.
bool request_load(const LoadRequest& load, std::uint64_t statement = 0);
void start_waiting_load();
// Starts upkeep's worker, if there is work and none is at it.
void start_upkeep();
bool is_loading_for(Loading reason);

}  // namespace pg_gpu::postgres
