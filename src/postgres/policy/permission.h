#pragma once

// PostgreSQL checks a statement's privileges only when the executor starts. Whatever acts on a plan
// before that has to ask here. These functions may raise errors.

#include "postgres/plan_nodes/fragment_plan.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// As the executor would find, for the current role.
bool may_use_tables(const PlannedStmt& statement, bool raises = false);
bool may_call_functions(const FragmentPlan& fragment);

}  // namespace pg_gpu::postgres
