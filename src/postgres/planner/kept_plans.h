#pragma once

// A session keeps the device's plan of a statement by its shape, so that one which comes again with
// other constants is not planned for the device again.
//
//   first time    planned with its constants; only the fragment's fingerprint is noted
//   second time   planned with parameters; kept if that gives the very same fragment
//   from then on  the kept fragment gets the constants, and a native plan as its fallback
//
// A plan with parameters is right for any values, as a prepared statement's is, and is dropped when
// that would be. Whether it is still a good one is told by the native plan's estimates.

#include <cstdint>

#include "postgres/plan_nodes/plans.h"

namespace pg_gpu::postgres {

// Plans the statement for the device, from `native.untouched`.
using PlanForDevice = OffloadedStatement (*)(const NativePlan& native, void* context);

// Plannings of different `kind` share no plans. `common` has all that the native plan tells. Raises
// errors.
OffloadedStatement kept_or_planned(const NativePlan& native, std::uint64_t kind,
                                   const Estimate& common, PlanForDevice plan, void* context);

}  // namespace pg_gpu::postgres
