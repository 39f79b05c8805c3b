#pragma once

#include "postgres/common/postgres.h"
#include "postgres/costs/forecast.h"
#include "postgres/planner/findings.h"
#include "postgres/planner/refusal.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

struct OffloadedStatement {
  PlannedStmt* statement = nullptr;  // Null if nothing can be offloaded.
  List* exits = NIL;
  Refusal refusal{nullptr};  // If that is why.
};

// Translates the fragments of a shape plan. If one fragment is all of it, the statement is the
// native one under an Exit; otherwise it is the shape plan, where each Exit falls back on its own
// subtree. `native` is left as it is, and `outlook` is completed. Throws PostgresError.
OffloadedStatement offload_statement(const PlannedStmt& native, PlannedStmt* shape,
                                     const Findings& findings, Outlook outlook);

}  // namespace pg_gpu::postgres
