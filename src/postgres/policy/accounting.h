#pragma once

// Counts each costly statement for gpu.statements and gpu.advise(), wherever it has run.

#include "postgres/policy/observation.h"

namespace pg_gpu::postgres {

// Before the run is observed, since a saving is beside the earlier ones. Raises no error.
void account_for(const QueryDesc& query, const FragmentRuns& fragments, const Execution& execution);

// Only such a statement's native runs are counted, and only those of least_native_ms or more.
bool has_users_relation(const PlannedStmt& statement);

// One that a saving may be measured by, which that of EXPLAIN ANALYZE is not.
inline bool has_native_time(const cost::Experience& experience) {
  return experience.recent_native.longest_ms() != 0;
}

// What a GPU with room for it all would take, by the shipped weights.
double gpu_ms(const Estimate& estimate, cost::Work work);

}  // namespace pg_gpu::postgres
