#pragma once

// The path hooks are installed only for the length of a device planning, and so come after those of
// all other extensions, whenever these were loaded. They then see each relation as the others have
// left it: TimescaleDB, for one, turns a table into its partitions in its own hook.

#include "postgres/planner/paths/paths.h"

namespace pg_gpu::postgres {

// Has the hooks price the device for `planning` from now on; with null, do nothing. Returns what
// was in force before, since planning evaluates functions, whose statements are planned in its
// midst.
const DevicePlanning* use_device_planning(const DevicePlanning* planning);
const DevicePlanning* current_device_planning();

}  // namespace pg_gpu::postgres
