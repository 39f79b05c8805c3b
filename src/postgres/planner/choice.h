#pragma once

// `auto`'s choice between the plans of a statement.

#include "postgres/planner/shaping.h"

namespace pg_gpu::postgres {

struct ChosenPlan {
  PlannedStmt* statement;
  const char* reason = nullptr;  // If it is the native one.
  cost::Prospects prospects = {};
};

enum class Intent : std::uint8_t { to_run, to_explain };

// Where the plan is to run, this may have columns cached in the background.
ChosenPlan choose_plan(const NativePlan& native, Intent intent = Intent::to_run);

}  // namespace pg_gpu::postgres
