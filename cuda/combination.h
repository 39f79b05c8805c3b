#pragma once

#include <cuda_runtime.h>

#include "kernels/combination.h"
#include "solver/problem.h"

namespace pg_gpu::cuda {

void launch_combination(const kernel::Combination& step, solver::CostType type,
                        cudaStream_t stream);

}  // namespace pg_gpu::cuda
