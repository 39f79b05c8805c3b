#pragma once

#include "postgres/planner/elimination/factor.h"

namespace pg_gpu::postgres::elimination {

struct InnerJoin {
  Relids tables = nullptr;
  List* conditions = NIL;
  Relids kept_tables = nullptr;  // Those with columns that the last factor needs.
};

// Eliminates one join variable at a time, and returns the last factor.
Factor* eliminate_variables(const Query& original, const InnerJoin& join);

}  // namespace pg_gpu::postgres::elimination
