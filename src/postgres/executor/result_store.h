#pragma once

#include <cstdint>
#include <vector>

#include "postgres/common/postgres.h"
#include "protocol/messages.h"

extern "C" {
#include "storage/buffile.h"
}

namespace pg_gpu::postgres {

// The rows of a run, which the backend holds before it returns the first. Those that come in
// pieces go to a temporary file once they pass work_mem. All of this throws PostgresError.
class ResultStore {
 public:
  // The file belongs to that context, and to the resource owner that is current when it is made.
  void clear(MemoryContext owner);
  void add_whole(column::Batch rows);
  // Throws DeviceFailure if this and the engine's file would pass temp_file_limit together.
  void add_piece(protocol::ResultRows piece);
  std::uint64_t file_bytes() const { return file_bytes_; }

  struct Row {
    const column::Batch* batch;  // Null after the last row.
    std::uint64_t number;
  };
  // Valid until the next call.
  Row next();
  void rewind();

 private:
  bool read_next_batch();

  MemoryContext owner_ = nullptr;
  std::vector<column::Batch> held_;
  std::uint64_t held_bytes_ = 0;
  BufFile* file_ = nullptr;
  std::vector<std::size_t> filed_sizes_;
  std::uint64_t file_bytes_ = 0;

  std::size_t next_batch_ = 0;
  const column::Batch* current_ = nullptr;
  column::Batch read_back_;
  std::uint64_t next_row_ = 0;
};

}  // namespace pg_gpu::postgres
