#pragma once

// A join on inequalities sorts one side. Each row of the other then searches for the stretch of it
// that could match.

#include <vector>

#include "engine/exec/context.h"
#include "engine/operators/join_table.h"

namespace pg_gpu::engine {

// A condition `built relation probing`, with each value over its own side's columns.
struct Inequality {
  plan::Expression built;
  plan::Function relation;
  plan::Expression probing;
};

struct SortedSide {
  BuiltSide built;
  std::vector<plan::Expression> stretch;  // Its start and its end, over the probing flow's slots.
};

// There must be some inequality. `build` has the columns that the table is to have, and those that
// the inequalities use. Of `keys`, the right ones are its own. With `nearest`, all inequalities are
// on one value.
SortedSide sort_side(Context& context, Flow build, Flow& probe,
                     const std::vector<Inequality>& inequalities,
                     const std::vector<plan::JoinKey>& keys = {},
                     const std::optional<plan::Nearest>& nearest = {});

}  // namespace pg_gpu::engine
