#pragma once

// How much of the machine the engine takes.

#include <cstdint>
#include <optional>

#include "device/compiler_pool.h"
#include "device/memory.h"
#include "machine/resources.h"
#include "protocol/messages.h"

namespace pg_gpu::device {

struct GpuMemory {
  std::uint64_t free = 0;
  std::uint64_t total = 0;
  bool is_integrated = false;  // Its memory is the host's.
};

// With no `gpu`, for the host device.
MemoryLimits memory_limits(const protocol::EngineSettings& settings,
                           const machine::Resources& resources, std::optional<GpuMemory> gpu);

std::uint32_t thread_limit(const protocol::EngineSettings& settings,
                           const machine::Resources& resources);

CompilerPool::Limits compiler_limits(const protocol::EngineSettings& settings,
                                     const machine::Resources& resources);

}  // namespace pg_gpu::device
