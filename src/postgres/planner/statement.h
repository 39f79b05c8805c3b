#pragma once

#include "postgres/common/postgres.h"
#include "postgres/plan_nodes/estimate.h"
#include "postgres/plan_nodes/plans.h"
#include "postgres/planner/fragment/refusal.h"
#include "postgres/planner/translate/findings.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

struct TranslatedStatement {
  OffloadedStatement offloaded = {};
  Refusal refusal{nullptr};           // If that is why there is none.
  const char* why_partial = nullptr;  // If the path hooks cannot have noted it.
};

// Translates the fragments of a device plan. If one fragment is all of it, the statement is the
// native one with a fragment root over its rows; otherwise it is the device plan, where each
// fragment root falls back on its own subtree. `native` is left as it is, and `estimate` is
// completed. Throws PostgresError.
TranslatedStatement offload_statement(const PlannedStmt& native, PlannedStmt* device_plan,
                                      const Findings& findings, Estimate estimate);

// The same for a whole statement's fragment that was made for an earlier native plan of the same
// query, under `earlier_root`. No statement if this plan lacks some table. Raises errors.
OffloadedStatement offload_again(const PlannedStmt& native, const CustomScan& earlier_root,
                                 const FragmentPlan& fragment);

}  // namespace pg_gpu::postgres
