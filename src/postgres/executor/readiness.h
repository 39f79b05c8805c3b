#pragma once

// Whether a fragment that would gain when all is warm should run now. The planner asks, and the
// executor asks again, since a prepared plan outlives the answer.

#include <span>
#include <vector>

#include "cost/fragment_work.h"
#include "postgres/executor/fragment_plan.h"
#include "postgres/heap/background_load.h"
#include "postgres/heap/supply.h"

namespace pg_gpu::postgres {

cost::DeviceRoom device_room();

// A partition that is pruned stays closed, and has no rows. Throws PostgresError.
std::vector<RunInput> open_inputs(const FragmentPlan& fragment, ParamListInfo parameters);
void close_inputs(std::span<const RunInput> inputs);

// Of reading that share of an input's table.
cost::Work heap_reading(const PlannedInput& planned, const RunInput& input, double share);
// The predicted time for reading what the cache lacks.
double heap_reading_ms(const FragmentPlan& fragment, std::span<const RunInput> inputs);

// Has the tables' columns cached in the background, where they are not.
void start_loading(std::span<const RunInput> inputs, LoadBudget budget);

}  // namespace pg_gpu::postgres
