#pragma once

// PostgreSQL starts all of a statement's subplans before its first row, which can take longer than
// a device's whole run: a hash aggregate clears its table, for one. In a statement that is one
// fragment only the fallback uses them, so they wait for it.

#include "postgres/common/postgres.h"

extern "C" {
#include "executor/executor.h"
}

namespace pg_gpu::postgres {

// Calls `start`, with the subplans hidden from it if they can wait. If one of them writes, each
// write is then told to check a changed row with the operators beneath its fragment root.
void start_without_subplans(QueryDesc* query, int flags, ExecutorStart_hook_type start);
// Starts those that were hidden, in the query's memory context.
void start_subplans(EState* estate, int flags);

}  // namespace pg_gpu::postgres
