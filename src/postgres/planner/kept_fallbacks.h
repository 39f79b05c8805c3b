#pragma once

// The native plan of a statement that runs on a device is only its fallback. So a session keeps one
// with parameters, and takes it instead of planning whenever the statement comes again with
// constants that select about as many rows. All of this raises errors.

#include <optional>

#include "postgres/plan_nodes/plans.h"

namespace pg_gpu::postgres {

// The query stays as it is.
FallbackKey fallback_key_of(const Planning& planning);

// A copy, whose parameters are the constants of its shape.
std::optional<NativePlan> kept_fallback(const Planning& planning, const FallbackKey& fallback_key);

// After the statement has got the device plan `chosen`, with a native plan of its own constants.
using PlanNatively = PlannedStmt* (*)(const Planning& planning);
void keep_fallback(const NativePlan& native, const PlannedStmt& chosen, PlanNatively plan);

void forget_fallback(const NativePlan& native);

}  // namespace pg_gpu::postgres
