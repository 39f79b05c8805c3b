#pragma once

#include <optional>
#include <vector>

#include "plan/fragment.h"
#include "postgres/executor/fragment_plan.h"
#include "postgres/planner/expressions.h"

namespace pg_gpu::postgres {

// The parts of a FragmentPlan that follow from the shape plan alone.
struct Translation {
  plan::Fragment fragment;
  std::vector<PlannedInput> inputs;
  std::vector<PlannedColumn> columns;
  Requirements requirements;
  List* result_columns = NIL;
  List* finish = NIL;
  std::vector<ShownNode> shown;
};

// Translates the subtree under an Exit of a finished shape plan, down to its scans and Feeds. It
// is to yield the Exit's scan tuple or, if `with_projection`, the Exit's own target list. Nothing
// if some part has no form on a device. Throws PostgresError.
std::optional<Translation> translate_fragment(const PlannedStmt& shape, const CustomScan& exit,
                                              bool with_projection);

}  // namespace pg_gpu::postgres
