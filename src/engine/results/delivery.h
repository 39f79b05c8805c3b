#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <optional>

#include "engine/exec/backend.h"
#include "engine/io/temporary_file.h"
#include "engine/storage/spill_space.h"

namespace pg_gpu::engine {

// Hands the backend a result as it comes, in runs of blocks that are merged as they are read. The
// first `result_bytes` go in messages. The others are written straight into the backend's temporary
// file, by other threads, while the device goes on.
class Delivery {
 public:
  Delivery(const Backend& backend, SpillSpace& space, device::MemoryBudget& host,
           std::uint64_t result_bytes, std::uint32_t threads);

  // Takes a whole run, which has about `share` of all rows; unless a block of each run would then
  // pass `result_bytes`.
  bool offer_run(column::Batch& rows, double share);
  // Takes more of the last run, which follows all that are offered.
  void add(column::Batch rows);
  protocol::StoredRows finish();

 private:
  struct Written {
    protocol::Blocks blocks;
    std::uint64_t largest_block = 0;
  };
  struct Task {
    std::size_t run;
    std::uint64_t held_bytes;
    std::future<Written> written;
  };

  void append(column::Batch rows, double block_bytes);
  void collect_oldest();
  void note(std::size_t run, const Written& written);
  Written write(const column::Batch& rows, std::uint64_t first, std::uint64_t end,
                double block_bytes);
  void open_file_for(std::uint64_t more_bytes);
  std::uint64_t store(std::string_view bytes);

  const Backend& backend_;
  SpillSpace& space_;
  std::uint64_t result_bytes_;
  std::uint32_t threads_;
  device::Lease lease_;
  std::uint64_t spared_;

  protocol::StoredRows stored_;
  std::vector<std::uint64_t> largest_blocks_;  // Of each run, as far as is known.
  std::uint64_t bytes_to_merge_ = 0;           // Their sum.
  bool takes_runs_ = true;
  bool has_added_ = false;
  std::optional<TemporaryFile> file_;
  std::atomic<std::uint64_t> end_ = 0;
  std::uint64_t held_bytes_ = 0;
  std::deque<Task> tasks_;  // Which use the members above.
};

}  // namespace pg_gpu::engine
