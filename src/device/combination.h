#pragma once

#include "kernels/combination.h"
#include "solver/problem.h"

namespace pg_gpu::device {

// Over host memory, on the threads of the caller's arena if it is worth that.
void combine_on_host(const kernel::Combination& step, solver::CostType type);

}  // namespace pg_gpu::device
