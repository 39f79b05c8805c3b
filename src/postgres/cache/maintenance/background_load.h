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

// The same, from any process. Returns the request's ticket if a worker was started.
std::optional<std::uint32_t> request_load(const LoadRequest& load, std::uint64_t statement = 0);
void start_waiting_load();
bool is_loading_for(Loading reason);
// Whether that request has ended with a load. It is remembered for at least a second.
bool has_loaded(std::uint32_t ticket);

}  // namespace pg_gpu::postgres
