#include "engine/storage/working_memory.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "device/failure.h"

namespace pg_gpu::engine {

bool within_memory(device::Queue& queue, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const device::RunFailure& failure) {
    if (!failure.is_out_of_memory()) throw;
  }
  queue.abandon();
  return false;
}

void WorkingMemory::patiently(device::Queue& queue, const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  for (;;) {
    const Clock::time_point started = Clock::now();
    const std::uint64_t ended_before = uses_ended_;
    try {
      work();
      return;
    } catch (const device::RunFailure& failure) {
      if (!failure.is_out_of_memory() || uses_begun_ == ended_before) throw;
    }
    queue.abandon();
    // A try can take long, and those who wait must leave the cores to those whom they wait for.
    const Clock::time_point next_try = started + 100 * (Clock::now() - started);
    do {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      queue.wait();  // Which throws once the run is cancelled.
    } while (uses_ended_ == ended_before && Clock::now() < next_try);
  }
}

std::uint64_t WorkingMemory::piece_weight(std::uint64_t reserved) const {
  constexpr std::uint64_t large_enough = std::uint64_t{256} << 20;
  return std::min({reserved / 8, budgets_.host.limit() / 16, large_enough});
}

WorkingMemory::Reservation::Reservation(WorkingMemory& memory, device::Queue& queue)
    : queue_(queue),
      lease_(memory.budgets_.device),
      budget_("pg_gpu.memory_limit", wait_for_room(memory)) {
  queue.draw_on(&budget_);
}

WorkingMemory::Reservation::~Reservation() { queue_.draw_on(nullptr); }

std::uint64_t WorkingMemory::Reservation::wait_for_room(WorkingMemory& memory) {
  // More than sixteen pieces' worth would only keep other runs waiting.
  const std::uint64_t wanted = std::min(memory.inputs_.limit(), 16 * memory.piece_weight());
  memory.patiently(queue_, [&] {
    const std::uint64_t bytes = std::min(wanted, memory.budgets_.device.available());
    if (bytes < wanted / 4 * 3 || !lease_.try_to_reach(bytes)) {
      throw device::out_of_memory("needs more memory than pg_gpu.memory_limit allows");
    }
    use_.emplace(memory);
  });
  return lease_.bytes();
}

}  // namespace pg_gpu::engine
