#pragma once

// PostgreSQL pushes no condition into a WITH query that has several readers. But if one reader
// wants `year = 2001` and the other `year = 2002`, then no row of another year need ever be
// grouped.

#include <vector>

#include "engine/exec/needs.h"

namespace pg_gpu::engine {

struct PushedDown {
  std::vector<plan::Expression> conditions;  // To test on the operator's rows. None can fail.
  bool loses_rows = false;                   // To these, or to the ones beneath.
};

// For each operator.
std::vector<PushedDown> push_down_readers_conditions(const plan::Fragment& fragment,
                                                     const std::vector<Need>& needs);

}  // namespace pg_gpu::engine
