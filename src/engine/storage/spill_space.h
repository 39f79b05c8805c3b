#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "column/column.h"
#include "device/memory.h"
#include "engine/io/temporary_file.h"

namespace pg_gpu::engine {

// Where a run spills rows: in host memory while that lasts, and then in a file that has no
// name, and so goes with the run or the process.
class SpillSpace {
 public:
  // Rows that are spilled. They give their room back with this object.
  class Block {
   public:
    Block(SpillSpace& space, column::Batch batch);
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block();

    std::shared_ptr<const column::Batch> read() const;
    // Has the system start on that.
    void read_ahead() const;

    std::uint64_t rows() const { return rows_; }
    std::uint64_t weight() const { return weight_; }

   private:
    SpillSpace& space_;
    std::uint64_t rows_;
    std::uint64_t weight_;
    device::Lease lease_;
    std::shared_ptr<const column::Batch> batch_;  // Null if it is in the file.
    protocol::Extent extent_;
  };

  SpillSpace(device::MemoryBudget& host, protocol::TemporarySpace allowed)
      : host_(host), allowed_(std::move(allowed)) {}

  // From any thread, for the run's other files too. Throws RunFailure past temp_file_limit.
  void occupy(std::uint64_t bytes);
  std::uint64_t written() const { return end_; }

 private:
  const TemporaryFile& file();

  device::MemoryBudget& host_;
  protocol::TemporarySpace allowed_;
  std::optional<TemporaryFile> file_;
  std::uint64_t end_ = 0;
  std::atomic<std::uint64_t> occupied_ = 0;
};

// Operators need about this much for each row beside its columns: its key, its place in a table.
inline constexpr std::uint64_t weight_of_a_row = 32;

// A measure of the device's memory that working on the rows takes.
std::uint64_t weight_of(const column::Batch& batch);

}  // namespace pg_gpu::engine
