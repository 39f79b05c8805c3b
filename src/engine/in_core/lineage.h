#pragma once

// Follows a column down a fragment, for as far as a row that fails a test of it may be dropped
// early.

#include <vector>

#include "engine/exec/needs.h"

namespace pg_gpu::engine {

// A column of a child that has the same value, in each row that contributes to one of the parent's.
struct Passage {
  std::size_t place;  // Of the child among the children.
  plan::OperatorId child;
  std::uint32_t column;
  bool breaks_pipeline;  // The child's rows are likely to be written or grouped on their way up.
};

// None at a table, nor at its own filter, which had better come before another test.
std::vector<Passage> passages_of(const plan::Fragment& fragment, const std::vector<Need>& needs,
                                 plan::OperatorId id, std::uint32_t column);

}  // namespace pg_gpu::engine
