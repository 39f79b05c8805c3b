#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "engine/jit/processor.h"
#include "engine/solver/layout.h"
#include "engine/storage/working_memory.h"
#include "solver/schedule.h"

namespace pg_gpu::engine {

// The forward pass of bucket elimination. It keeps all tables, for the backward one.
class Elimination {
 public:
  // Waits for the memory, and computes every table.
  Elimination(Processor& processor, WorkingMemory& memory, device::Queue& queue,
              solver::Problem problem);

  const solver::Problem& problem() const { return problem_; }
  const solver::Schedule& schedule() const { return schedule_; }

  solver::Table least();
  // The sums of a step's inputs for each value of its variable, when the later ones have `values`.
  std::vector<std::byte> costs_of(const solver::Step& step, std::span<const std::uint32_t> values);

 private:
  // Work on one overlaps that on the other: independent steps, or the chunks of one.
  struct Lane {
    std::shared_ptr<device::Queue> queue;
    device::Buffer chunk;
  };
  // Nothing may be at work on the tables when they go.
  struct Lanes : std::array<Lane, 2> {
    ~Lanes();
  };

  std::uint64_t bytes_of(solver::TableId table) const;
  std::vector<Operand> operands_of(const solver::Step& step) const;
  void do_small_steps();
  void allocate();
  void do_large_steps();
  void launch_all(std::size_t number);
  std::uint64_t staged_bytes(std::size_t number, std::span<const solver::Variable> free) const;
  void launch_staged(Lane& lane, std::size_t number, std::span<const solver::Variable> free,
                     kernel::Combination launch);
  void wait();

  solver::Problem problem_;
  solver::Schedule schedule_;
  std::size_t width_;
  double most_loads_;  // In one launch.
  device::Lease host_bytes_;
  std::optional<WorkingMemory::Use> use_;
  // By table: as the engine's thread has it, and as the device does.
  std::vector<std::vector<std::byte>> own_;
  std::vector<device::Buffer> buffers_;
  Lanes lanes_;
  std::size_t launches_ = 0;
  std::vector<std::uint32_t> values_;  // Of the variables that a chunk fixes.
};

}  // namespace pg_gpu::engine
