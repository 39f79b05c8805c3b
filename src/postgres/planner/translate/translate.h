#pragma once

#include <vector>

#include "plan/fragment.h"
#include "postgres/plan_nodes/fragment_plan.h"
#include "postgres/planner/expressions/expressions.h"
#include "postgres/planner/translate/findings.h"

namespace pg_gpu::postgres {

// The parts of a FragmentPlan that follow from the device plan alone.
struct Translation {
  plan::Fragment fragment;
  std::vector<PlannedInput> inputs;
  std::vector<PlannedColumn> columns;
  Requirements requirements;
  List* result_columns = NIL;
  List* finish = NIL;
  List* derivations = NIL;
  std::vector<PlannedColumn> awaited;
  List* pruning = NIL;
  std::vector<ShownNode> shown;
};

// Translates a part of a finished device plan, from `top` down to its scans and feeds. If that
// `is_whole`, it takes in all subqueries, since no other part of the device plan will run; and of a
// ModifyTable, it yields the rows to write. Throws Refusal and PostgresError.
Translation translate_fragment(const PlannedStmt& device_plan, Plan* top, const Findings& findings,
                               bool is_whole);

}  // namespace pg_gpu::postgres
