#include "device/limits.h"

#include <algorithm>

namespace pg_gpu::device {
namespace {

constexpr std::uint64_t megabyte = 1 << 20;

std::uint64_t or_else(std::uint64_t setting, std::uint64_t share) {
  return setting != 0 ? setting : share;
}

// A quarter stays for the backends, the compilers and the messages. Shared buffers in huge pages
// may count against no limit, so they never push this below the default.
std::uint64_t most_in_cgroup(std::uint64_t memory, std::uint64_t shared_buffers) {
  return memory / 4 * 3 - std::min(shared_buffers, memory / 2);
}

}  // namespace

MemoryLimits memory_limits(const protocol::EngineSettings& settings,
                           const machine::Resources& resources, std::optional<GpuMemory> gpu) {
  // What an integrated GPU calls free leaves out the page cache, and takes in all the server's
  // room.
  const bool is_one_memory = !gpu || gpu->is_integrated;
  const std::uint64_t share = resources.memory / (is_one_memory ? 8 : 4);
  MemoryLimits limits{or_else(settings.memory_limit, is_one_memory ? share : gpu->free / 5 * 4),
                      or_else(settings.host_memory_limit, share), is_one_memory};
  if (gpu) limits.device = std::min(limits.device, gpu->total);

  const std::uint64_t on_host = limits.host + (is_one_memory ? limits.device : 0);
  const std::uint64_t most = most_in_cgroup(resources.memory, settings.shared_buffers);
  if (!resources.has_memory_limit || on_host <= most) return limits;
  const auto lowered = [&](std::uint64_t limit) {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(limit) * most / on_host);
  };
  return {is_one_memory ? lowered(limits.device) : limits.device, lowered(limits.host),
          is_one_memory};
}

std::uint32_t thread_limit(const protocol::EngineSettings& settings,
                           const machine::Resources& resources) {
  return or_else(settings.host_threads, resources.cores);
}

CompilerPool::Limits compiler_limits(const protocol::EngineSettings& settings,
                                     const machine::Resources& resources) {
  constexpr std::uint64_t room_for_one = 128 * megabyte;
  const std::uint64_t memory = std::max(resources.memory / 8, room_for_one);
  return {
      .compilers = std::min<std::size_t>(thread_limit(settings, resources), memory / room_for_one),
      .memory = memory,
      .time = std::chrono::minutes(2)};
}

}  // namespace pg_gpu::device
