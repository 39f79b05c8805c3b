#pragma once

#include "engine/engine.h"
#include "solver/problem.h"

namespace pg_gpu::engine {

solver::Solution solve(Engine& engine, device::Queue& queue, solver::Problem problem);

}  // namespace pg_gpu::engine
