#pragma once

#include "cost/model.h"
#include "postgres/common/postgres.h"
#include "postgres/costs/records.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// Of a plan's tables.
enum class RowsRead : std::uint8_t { all, by_index, until_limit };

struct NativeWork {
  StatementKey key = 0;
  StatementKey kin = 0;  // The same for other tables and sizes.
  cost::Work work;
  // False if its time says nothing of other plans', as when it calls a user's function.
  bool is_typical = true;
  RowsRead rows_read = RowsRead::all;
};

// Of a native statement; or, if `top` and `jit_flags` are given, of the one beneath an Exit.
NativeWork native_work_of(const PlannedStmt& statement, Plan* top, int jit_flags);
inline NativeWork native_work_of(const PlannedStmt& statement) {
  return native_work_of(statement, statement.planTree, statement.jitFlags);
}

}  // namespace pg_gpu::postgres
