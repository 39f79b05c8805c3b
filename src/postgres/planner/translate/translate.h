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
  List* pruning = NIL;
  std::vector<ShownNode> shown;
};

// Translates the subtree under a fragment root of a finished device plan, down to its scans and
// feeds. It is to yield the fragment root's scan tuple. If it `is_whole`, it yields the fragment
// root's own target list, and takes in all subqueries, since no other part of the device plan will
// run. Throws Refusal and PostgresError.
Translation translate_fragment(const PlannedStmt& device_plan, CustomScan& fragment_root,
                               const Findings& findings, bool is_whole);

}  // namespace pg_gpu::postgres
