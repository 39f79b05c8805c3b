#pragma once

#include <vector>

#include "plan/fragment.h"
#include "postgres/executor/fragment_plan.h"
#include "postgres/planner/expressions.h"
#include "postgres/planner/findings.h"

namespace pg_gpu::postgres {

// The parts of a FragmentPlan that follow from the shape plan alone.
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

// Translates the subtree under an Exit of a finished shape plan, down to its scans and Feeds. It is
// to yield the Exit's scan tuple. If it `is_whole`, it yields the Exit's own target list, and takes
// in all subqueries, since no other part of the shape plan will run. Throws Refusal and
// PostgresError.
Translation translate_fragment(const PlannedStmt& shape, CustomScan& exit, const Findings& findings,
                               bool is_whole);

}  // namespace pg_gpu::postgres
