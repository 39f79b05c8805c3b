#pragma once

#include <chrono>

#include "engine/server/engine.h"
#include "machine/cgroup.h"

namespace pg_gpu::engine {

// Keeps the engine from filling the cgroup that it shares with the server, whose own memory no
// limit of ours bounds. Lowers the budgets to what is free, and gives memory back if that is too
// little. Returns how soon it must be called again.
std::chrono::milliseconds keep_within(const machine::Cgroup& cgroup, Engine& engine);

}  // namespace pg_gpu::engine
