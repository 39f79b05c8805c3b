#pragma once

// Has the engine solve a problem. All of it throws DeviceFailure, PostgresError and ProblemError.

#include "solver/encoding.h"

namespace pg_gpu::postgres {

struct ProblemSize {
  double largest_entries = 0;
  double bytes = 0;
  bool fits = true;
};
ProblemSize size_of(const solver::Encoding& encoding);

struct Solved {
  solver::Problem problem;
  solver::Solution solution;
};
// Refuses a problem that does not fit, or in which every assignment is forbidden.
Solved solve(const solver::Encoding& encoding);

}  // namespace pg_gpu::postgres
