#pragma once

#include "postgres/planner/device_planning.h"

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void install_planner();

// Plans the query natively, and has `inspect` called from within our hook, where alone it may be
// planned again: the other hooks of an extension that was loaded later rely on its planner hook to
// be at work. If that extension plans the query by itself, `inspect` is not called.
using Inspector = void (*)(const NativePlan& native, void* context);
PlannedStmt* plan_and_inspect(const Planning& planning, Inspector inspect, void* context);

}  // namespace pg_gpu::postgres
