#include "engine/server/memory_guard.h"

#include <malloc.h>

#include <algorithm>

namespace pg_gpu::engine {
namespace {

using std::chrono::milliseconds;

// For what grows between two looks, and for what the engine cannot take back at once.
std::uint64_t margin_of(std::uint64_t limit) { return std::min(limit / 8, std::uint64_t{2} << 30); }

// What may still be taken, or nothing if there is no limit.
std::optional<std::uint64_t> room_in(const machine::Cgroup& cgroup) {
  const std::optional<std::uint64_t> limit = cgroup.memory_limit();
  const std::optional<std::uint64_t> free = cgroup.free_memory();
  if (!limit || !free) return std::nullopt;
  return *free - std::min(*free, margin_of(*limit));
}

// What is cheapest to lose goes first.
void give_back(const machine::Cgroup& cgroup, Engine& engine) {
  engine.processor().drop_idle_queues();
  do {
    malloc_trim(0);
    if (room_in(cgroup) != 0) return;
  } while (engine.device().budgets().host.reclaim());
  engine.compilers().kill_largest();
}

}  // namespace

milliseconds keep_within(const machine::Cgroup& cgroup, Engine& engine) {
  constexpr std::uint64_t most_bytes_a_millisecond = 8 << 20;
  const std::optional<std::uint64_t> room = room_in(cgroup);
  engine.device().budgets().confine(room);
  if (room == 0) give_back(cgroup, engine);
  return milliseconds(
      std::clamp<std::uint64_t>(room.value_or(UINT64_MAX) / most_bytes_a_millisecond, 20, 1000));
}

}  // namespace pg_gpu::engine
