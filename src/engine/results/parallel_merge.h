#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <optional>
#include <vector>

#include "column/merge.h"
#include "device/memory.h"
#include "engine/io/serial_thread.h"
#include "engine/io/temporary_file.h"

namespace pg_gpu::engine {

// Reads the runs in a backend's file, in the very order in which the backend would merge them. A
// few threads each merge some neighbouring runs, and the caller merges what those yield:
//
//   run 0 ─┐
//   run 1 ─┴─ leaf ─┐
//   run 2 ─┐        ├─ next()
//   run 3 ─┴─ leaf ─┘
class ParallelMerge {
 public:
  // The request must outlast it. Throws RunFailure if the host has no room for a block of each run.
  ParallelMerge(const protocol::Print& request, device::MemoryBudget& host, std::uint32_t threads);

  // Empty at the end.
  column::Selection next();

 private:
  // Keeps a few batches ahead of their use.
  class Leaf {
   public:
    explicit Leaf(column::Merge merge);
    std::optional<column::Batch> next();

   private:
    void order_batch();

    column::Merge merge_;
    bool has_failed_ = false;
    std::deque<std::future<std::optional<column::Batch>>> ordered_;
    SerialThread thread_;
  };

  std::optional<column::Batch> next_block(std::size_t run);

  const std::vector<protocol::Blocks>& runs_;
  device::Lease lease_;
  TemporaryFile file_;
  std::vector<std::size_t> blocks_read_;  // Of each run.
  std::deque<Leaf> leaves_;
  std::optional<column::Merge> root_;
};

}  // namespace pg_gpu::engine
