#pragma once

// Statements are timed whichever way they run, for the models and for their own records.

#include "postgres/costs/waits.h"
#include "postgres/plan_nodes/fragment_plan.h"
#include "postgres/policy/run_totals.h"

extern "C" {
#include "executor/execdesc.h"
}

namespace pg_gpu::postgres {

// What the fragments of a statement have done.
struct FragmentRuns {
  // These three are of any one of them, and null if the plan is native.
  const FragmentPlan* fragment = nullptr;
  const RunTotals* totals = nullptr;
  Plan* fallback = nullptr;
  bool all_on_device = true;
  double preparing_ms = 0;
};

// Unless it `has_ended`, the time is that of a cursor's first rows.
void observe_statement(const QueryDesc& query, const FragmentRuns& fragments, BusyTimer::Time time,
                       bool has_ended);

}  // namespace pg_gpu::postgres
