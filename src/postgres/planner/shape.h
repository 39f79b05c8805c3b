#pragma once

// In a query's shape, equal constants share one parameter, since the planner looks for equal
// expressions.

#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/plan_nodes/plans.h"

namespace pg_gpu::postgres {

// All of these raise errors.
Shape shape_of(const Planning& planning);

bool is_external(const Node* node);  // A parameter, such as $1.
bool has_no_column(void* expression);

// Puts the constants in place of the parameters, in a fragment that is a whole statement.
void bind_constants(FragmentPlan& fragment, const List* constants);

}  // namespace pg_gpu::postgres
