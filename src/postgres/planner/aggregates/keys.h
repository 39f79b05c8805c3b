#pragma once

// Values that are grouped or sorted, by the operators that PostgreSQL has chosen for that. Where a
// device lacks those, it goes by ranks from the backend. All of it throws Refusal and
// PostgresError.

#include "plan/fragment.h"
#include "postgres/planner/fragment/fragment_builder.h"

namespace pg_gpu::postgres {

struct Ordering {
  bool descending = false;
  // Over 32 bits if it is the backend's alone: the less-than operator, above the collation.
  plan::Collation collation = plan::bytewise;
};

Ordering find_ordering(const Expr* value, plan::Type type, Oid ordering, Oid collation);

plan::SortKey sort_key(FragmentBuilder& builder, Expr* value, Oid ordering, Oid collation,
                       bool nulls_first);

struct GroupKey {
  plan::Expression value;
  bool is_rank = false;
};

// `comparison` is an equality or an ordering.
GroupKey group_key(FragmentBuilder& builder, Expr* value, Oid comparison, Oid collation);

}  // namespace pg_gpu::postgres
