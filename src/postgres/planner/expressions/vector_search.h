#pragma once

#include <optional>

#include "postgres/planner/expressions/expressions.h"
#include "postgres/types/pgvector.h"

namespace pg_gpu::postgres {

// A distance by which a device can find the nearest rows.
struct VectorSearch {
  VectorDistance distance;
  plan::Expression vector;
  plan::Expression target;  // A parameter.
};

// Nothing unless one of the distance's arguments is a column, and the other has one value for the
// whole run. Throws PostgresError.
std::optional<VectorSearch> as_vector_search(ExpressionTranslator& expressions, Expr* key);

// False for LIMIT ALL and LIMIT NULL too.
bool is_limit(const Node* count);
// As many rows as a limit's constants ask for, with those that it skips.
double least_rows_wanted(const Node* offset, const Node* count);

}  // namespace pg_gpu::postgres
