#pragma once

// A costly query is planned twice: once untouched, which gives the native plan, and once with the
// path hooks pricing the device, which gives the shape plan.

#include "postgres/costs/native_work.h"
#include "postgres/planner/paths.h"
#include "postgres/planner/statement.h"

extern "C" {
#include "nodes/params.h"
#include "nodes/parsenodes.h"
}

namespace pg_gpu::postgres {

// The arguments of the planner's hook. Planning spoils the query.
struct Planning {
  Query* query;
  const char* text;
  int options;
  ParamListInfo parameters;
};

// Only while the library is being preloaded.
void install_shaping();

PlannedStmt* plan_natively(const Planning& planning);

// A native plan, and its query as it was before.
struct NativePlan {
  Planning untouched;
  PlannedStmt* statement;
  Outlook outlook;  // As far as the native plan tells.
  RowsRead rows_read;
};
// With joins eliminated, if that is cheaper.
NativePlan best_native_plan(const Planning& planning);

enum class Extent : std::uint8_t {
  forced,  // All that a device can do, by PostgreSQL's estimates.
  utmost,  // The same, with the rows that earlier runs have found.
  mixed,   // What is cheaper stays native.
};
OffloadedStatement offload(const NativePlan& native, Extent extent, Findings& findings);

}  // namespace pg_gpu::postgres
