#pragma once

#include "postgres/policy/decision.h"

namespace pg_gpu::postgres {

// Under `auto`: makes the device plans that the policy asks for, and returns its choice.
ChosenPlan choose_plan(const NativePlan& native, Intent intent);

}  // namespace pg_gpu::postgres
