#pragma once

#include <optional>

#include "plan/fragment.h"
#include "postgres/planner/expressions.h"

namespace pg_gpu::postgres {

// As a key, if it equates a value of one side with a value of the other.
void add_join_condition(plan::Join& join, plan::Expression condition);

// `ordering` is the operator that the sort goes by. Throws PostgresError.
std::optional<plan::SortKey> translate_sort_key(ExpressionTranslator& expressions, Expr* value,
                                                Oid ordering, Oid collation, bool nulls_first);

}  // namespace pg_gpu::postgres
