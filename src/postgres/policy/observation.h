#pragma once

// Statements are timed whichever way they run, for the models and for their own records.

#include <optional>

#include "postgres/costs/native_work.h"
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
  const char* native_reason = nullptr;  // Of one that was not.
  double preparing_ms = 0;
  double device_ms = 0;
  double lost_ms = 0;
};

// How the client took the rows. A cursor may be abandoned before its end, as SELECT INTO always is.
enum class Reading : std::uint8_t { at_once, in_batches, abandoned };

struct Execution {
  BusyTimer::Time time;
  std::uint64_t rows;
  std::int64_t pages;  // That it has asked the buffer manager for.
  Reading reading;
  bool writes;                       // Which takes time that no model knows of.
  std::optional<NativeWork> native;  // Of the native plan, if it is the one that runs.
};

// After the first fetch. The catalogs may be out of reach by the time that a cursor is closed.
std::optional<NativeWork> running_native_work(const QueryDesc& query,
                                              const FragmentRuns& fragments);

// Raises no error.
void observe_statement(const QueryDesc& query, const FragmentRuns& fragments,
                       const Execution& execution);

}  // namespace pg_gpu::postgres
