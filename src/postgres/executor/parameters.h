#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "plan/value.h"
#include "postgres/plan_nodes/fragment_plan.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace pg_gpu::postgres {

// The values for one run. Throws DeviceFailure if the device cannot take one, or if computing one
// raises an error or takes too long: the native plan may never reach it.
std::vector<plan::Value> evaluate_parameters(
    const FragmentPlan& fragment, PlanState* fragment_root,
    std::optional<std::chrono::steady_clock::duration> patience);

// Parameters are computed even if no row needs them, so a function that calls itself for each row
// would never end if all its statements were offloaded.
bool is_deep_in_parameters();

}  // namespace pg_gpu::postgres
