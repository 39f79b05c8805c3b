#pragma once

#include "cost/model.h"
#include "postgres/common/postgres.h"
#include "postgres/costs/records.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

struct NativeWork {
  StatementKey key = 0;
  StatementKey kin = 0;  // The same for other tables and sizes.
  cost::Work work;
  // False if its time says nothing of other plans', as when it calls a user's function.
  bool is_typical = true;
  bool reads_all_rows = true;  // Of its tables: it uses no index, and stops no scan early.
};

// Of a native statement; or, if `top` and `jit_flags` are given, of the one beneath an Exit.
NativeWork native_work_of(const PlannedStmt& statement, Plan* top, int jit_flags);
inline NativeWork native_work_of(const PlannedStmt& statement) {
  return native_work_of(statement, statement.planTree, statement.jitFlags);
}

}  // namespace pg_gpu::postgres
