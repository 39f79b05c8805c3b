#pragma once

// Adds the predicted times to EXPLAIN, whichever plan was chosen.

#include "postgres/common/postgres.h"

extern "C" {
#include "executor/execdesc.h"
}

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void install_explained_times();

// After ExecutorStart, and so before the run can teach anything.
void predict_if_explained(const QueryDesc& query);
// Before it ends.
void show_predicted_times(const QueryDesc& query);

}  // namespace pg_gpu::postgres
