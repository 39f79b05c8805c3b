#pragma once

// A query's shape is the query with parameters in place of the constants that it compares columns
// with. Equal constants share one, since the planner looks for equal expressions.

#include "postgres/plan_nodes/plans.h"

namespace pg_gpu::postgres {

struct Shape {
  Query* query = nullptr;  // Null if a plan of it may not last. It shares nodes with the original.
  List* constants = NIL;   // For $1 and on.
};

// All of these raise errors.
Shape shape_of(const Planning& planning);

// From which the planner estimates, but which it does not take for constants.
ParamListInfo as_estimates(const List* constants);

// Puts the constants in place of the parameters, in a fragment that is a whole statement.
void bind_constants(FragmentPlan& fragment, const List* constants);

}  // namespace pg_gpu::postgres
