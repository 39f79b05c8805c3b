#pragma once

#include "postgres/executor/fragment_root.h"

namespace pg_gpu::postgres {

// Leaves the fragment's result in the state's memory; or returns false, and leaves there the reason
// why the native plan has to run, which may have begun as a hedge. Throws PostgresError.
bool run_on_device(FragmentState& state);

}  // namespace pg_gpu::postgres
