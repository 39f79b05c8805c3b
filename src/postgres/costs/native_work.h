#pragma once

#include "cost/model.h"
#include "postgres/common/postgres.h"
#include "postgres/costs/records.h"
#include "postgres/plan_nodes/plans.h"

extern "C" {
#include "nodes/plannodes.h"
#include "storage/block.h"
}

namespace pg_gpu::postgres {

struct NativeWork {
  StatementKey key = 0;
  StatementKey shape_key = 0;  // The same for other tables and sizes.
  cost::Work work;
  // False if its time says nothing of other plans', as when it calls a user's function.
  bool is_typical = true;
  RowsRead rows_read = RowsRead::all;
};

// Whether the node reads all of its input before it yields a row.
bool holds_all_its_input(const Plan& node);

// With their leader, as far as each has a core.
double processes_at_once(int planned_workers);

struct TableSize {
  BlockNumber pages = 0;
  double rows = 0;
};
TableSize table_size(const PlannedStmt& statement, const Scan& scan);

// Of a native statement; or, if `top` and `jit_flags` are given, of the one beneath a fragment.
NativeWork native_work_of(const PlannedStmt& statement, Plan* top, int jit_flags);
inline NativeWork native_work_of(const PlannedStmt& statement) {
  return native_work_of(statement, statement.planTree, statement.jitFlags);
}

}  // namespace pg_gpu::postgres
