#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <optional>

#include "column/merge.h"
#include "device/memory.h"
#include "engine/io/serial_thread.h"
#include "engine/io/temporary_file.h"

namespace pg_gpu::engine {

// Reads the runs in a backend's file, in the very order in which the backend would merge them. A
// few threads each merge some neighbouring runs, and one more merges what those yield:
//
//   run 0 ─┐
//   run 1 ─┴─ thread ─┐
//   run 2 ─┐          ├─ thread ─► next()
//   run 3 ─┴─ thread ─┘
class ParallelMerge {
 public:
  // The request must outlast it. Throws RunFailure if the host has no room for a block of each run.
  ParallelMerge(const protocol::Print& request, device::MemoryBudget& host, std::uint32_t threads);

  // Nothing at the end.
  std::optional<column::Batch> next() { return root_->next(); }

 private:
  // Makes batches on a thread of its own, a few ahead of their use.
  class Stage {
   public:
    using Make = std::function<std::optional<column::Batch>()>;

    explicit Stage(Make make);
    std::optional<column::Batch> next();

   private:
    void order_one();

    Make make_;
    std::deque<std::future<std::optional<column::Batch>>> ordered_;
    SerialThread thread_;
  };

  Stage::Make merging(std::size_t runs, column::Merge::NextBlock next_block,
                      std::uint64_t batch_bytes) const;
  std::optional<column::Batch> next_block(std::size_t run);

  const protocol::Print& request_;
  device::Lease lease_;
  TemporaryFile file_;
  std::vector<std::size_t> blocks_read_;  // Of each run.
  std::deque<Stage> leaves_;
  std::optional<Stage> root_;
};

}  // namespace pg_gpu::engine
