#pragma once

#include "postgres/planner/elimination/factor.h"

namespace pg_gpu::postgres::elimination {

enum class Handling : std::uint8_t {
  none,       // It needs the rows of the join.
  measures,   // It is made of Measures.
  at_the_top  // Its columns are kept as keys, and each row counts for as many as it stands for.
};
Handling handling_of(const Aggref& call);

// The same result, from the rows of the last factor.
Expr* rewritten(Aggref* call, Factor& top);

}  // namespace pg_gpu::postgres::elimination
