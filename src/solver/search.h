#pragma once

// Mends and improves an assignment by large neighbourhood search: again and again, a few related
// variables get the best values that the others allow.

#include <functional>

#include "solver/problem.h"

namespace pg_gpu::solver {

struct Found {
  Values values;  // The best that was seen, which may be forbidden.
  // The search was exhaustive: if these values are forbidden, so are all. If not, and costs are
  // integers, none are better.
  bool is_proved = false;
};

// The work is bounded. It ends soon after the last gain if the values are not forbidden and
// `suffices` accepts them, and takes some seconds otherwise. `heed` is called often, and may throw.
Found search(const Problem& problem, Values start,
             const std::function<bool(const Values&)>& suffices, const std::function<void()>& heed);

}  // namespace pg_gpu::solver
