#pragma once

// Counts each costly statement for gpu.statements and gpu.advise(), wherever it has run.

#include "postgres/policy/observation.h"

namespace pg_gpu::postgres {

// Before the run is observed, since a saving is beside the earlier ones. Raises no error.
void account_for(const QueryDesc& query, const FragmentRuns& fragments, const Execution& execution);

// What a GPU with room for it all would take, by the shipped weights.
double gpu_ms(const Estimate& estimate, cost::Work work);

}  // namespace pg_gpu::postgres
