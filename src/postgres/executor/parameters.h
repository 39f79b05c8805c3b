#pragma once

#include <vector>

#include "plan/value.h"
#include "postgres/executor/fragment_plan.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace pg_gpu::postgres {

// The values for one run. Throws DeviceFailure if the device cannot take one, or if computing one
// raises an error, which the native plan may never reach.
std::vector<plan::Value> evaluate_parameters(const FragmentPlan& fragment, PlanState* exit);

}  // namespace pg_gpu::postgres
