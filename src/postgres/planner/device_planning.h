#pragma once

// A costly query is planned untouched, which gives the native plan, and then one or more times with
// the path hooks pricing the device, which gives the device plan.

#include "postgres/plan_nodes/plans.h"
#include "postgres/planner/paths/paths.h"
#include "postgres/planner/statement.h"

extern "C" {
#include "nodes/params.h"
#include "nodes/parsenodes.h"
}

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void install_device_planning();

PlannedStmt* plan_natively(const Planning& planning);

// With joins eliminated, if that is cheaper; or a kept one, which only `conclude_planning` may let
// run.
NativePlan best_native_plan(const Planning& planning);

OffloadedStatement offload(const NativePlan& native, Extent extent, Findings& findings);

// Returns the plan to run, given the one that was chosen.
PlannedStmt* conclude_planning(const NativePlan& native, PlannedStmt* chosen);

}  // namespace pg_gpu::postgres
