#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "column/merge.h"
#include "postgres/common/postgres.h"
#include "protocol/messages.h"

extern "C" {
#include "storage/fd.h"
#include "utils/resowner.h"
}

namespace pg_gpu::postgres {

// The rows of a run, which the backend holds before it returns the first, so that losing the engine
// never fails a query. They go to a temporary file once they pass work_mem.
// All of this throws PostgresError.
class ResultStore {
 public:
  // A file will belong to the resource owner that is current now.
  void begin();
  void clear();
  // Throws DeviceFailure if this and the engine's file would pass temp_file_limit together.
  void add(const protocol::ResultRows& rows);
  // The whole result, or what orders the runs of the pieces.
  void finish(column::Batch whole, const std::vector<plan::SortKey>& keys);

  std::uint64_t file_bytes() const { return file_bytes_; }

  // As column::Merge::next.
  column::Stretch next(std::uint64_t most_rows);
  void rewind();

 private:
  struct SortedRun {
    std::size_t first_block;
    std::size_t end_block;
    std::size_t next_block;
  };

  void write(std::string_view bytes);
  std::string_view read(std::uint64_t offset, std::size_t size);
  std::optional<column::Batch> next_block(SortedRun& run);

  column::Batch whole_;
  std::uint64_t next_row_ = 0;

  std::vector<SortedRun> runs_;
  std::vector<std::uint64_t> block_starts_{0};  // And the end of the last.
  std::string buffer_;  // All blocks; or, once there is a file, the one that was last read.
  ResourceOwner owner_ = nullptr;
  std::optional<File> file_;
  std::uint64_t file_bytes_ = 0;
  std::vector<column::Merge::Key> keys_;
  std::optional<column::Merge> merge_;
};

}  // namespace pg_gpu::postgres
