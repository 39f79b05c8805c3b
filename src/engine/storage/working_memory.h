#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>

#include "device/device.h"

namespace pg_gpu::engine {

// Shares the device's memory out among runs. A run takes what it needs, and never waits while it
// holds any. If that fails, it waits for a reservation and works in pieces. Of the memory that the
// cache leaves alone, half suffices for that, and the other half is the most that the inputs of
// waiting runs can hold.
class WorkingMemory {
 public:
  explicit WorkingMemory(device::Budgets& budgets)
      : budgets_(budgets), inputs_("pg_gpu.memory_limit", budgets.kept_for_work() / 2) {}

  // For as long as a run holds memory that it is going to give back.
  class Use {
   public:
    explicit Use(WorkingMemory& memory) : memory_(memory) { ++memory_.uses_begun_; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { ++memory_.uses_ended_; }

   private:
    WorkingMemory& memory_;
  };

  // The queue's working memory comes from this while it lasts.
  class Reservation {
   public:
    Reservation(WorkingMemory& memory, device::Queue& queue);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    std::uint64_t bytes() const { return budget_.limit(); }

   private:
    std::uint64_t wait_for_room(WorkingMemory& memory);

    device::Queue& queue_;
    std::optional<Use> use_;
    device::Lease lease_;
    device::MemoryBudget budget_;
  };

  // Only counts: the bytes themselves come from the device's budget.
  device::MemoryBudget& inputs() { return inputs_; }

  // Repeats `work` while it lacks memory that other runs may give back, or until a cancel.
  void patiently(device::Queue& queue, const std::function<void()>& work);

  // What a run in pieces works on at a time, with a whole reservation.
  std::uint64_t piece_weight() const { return piece_weight(inputs_.limit()); }
  std::uint64_t piece_weight(std::uint64_t reserved) const;

 private:
  device::Budgets& budgets_;
  device::MemoryBudget inputs_;
  std::atomic<std::uint64_t> uses_begun_ = 0;
  std::atomic<std::uint64_t> uses_ended_ = 0;
};

// Does `work`; or returns false, with the queue fit for another try, if memory ran out.
bool within_memory(device::Queue& queue, const std::function<void()>& work);

}  // namespace pg_gpu::engine
