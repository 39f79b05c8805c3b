#pragma once

#include "engine/jit/processor.h"
#include "engine/storage/working_memory.h"
#include "solver/problem.h"

namespace pg_gpu::engine {

solver::Solution solve(Processor& processor, WorkingMemory& memory, device::Queue& queue,
                       solver::Problem problem);

}  // namespace pg_gpu::engine
