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

// Whether only the backend can compare by it.
bool is_collated(const plan::SortKey& key);

// The rows of a run, which the backend holds before it returns the first, so that losing the engine
// never fails a query. They go to a temporary file once they pass work_mem.
// All of this throws PostgresError.
class ResultStore {
 public:
  // A file will belong to the resource owner that is current now.
  void begin();
  void clear();
  void add(const protocol::ResultBlocks& blocks) { buffer_ += blocks.bytes; }
  // Moves the blocks so far to a file, to which the engine appends the others.
  void open_file();
  // One of the two has the rows.
  void finish(column::Batch whole, protocol::StoredRows stored);

  std::uint64_t rows() const { return whole_.rows + stored_.rows; }
  std::uint64_t bytes() const;
  const protocol::StoredRows& stored() const { return stored_; }
  bool has_file() const { return file_.has_value(); }
  std::string path() const { return FilePathName(file_.value()); }
  std::uint64_t file_bytes() const { return file_ ? stored_bytes_ : 0; }

  // As column::Merge::next.
  column::Stretch next(std::uint64_t most_rows);
  // That in which the next row lies, which must exist. Valid until the next call.
  const column::Batch& next_batch();
  // How many rows lie before the next.
  std::uint64_t position() const { return position_; }
  void seek(std::uint64_t position) { position_ = position; }

 private:
  void write(std::string_view bytes, std::uint64_t offset);
  std::string_view read(protocol::Extent extent);
  void begin_merge();
  column::Merge& merge_at_position();

  column::Batch whole_;
  std::uint64_t position_ = 0;

  protocol::StoredRows stored_;
  std::uint64_t stored_bytes_ = 0;
  std::string buffer_;  // All blocks; or, once there is a file, the one that was last read.
  ResourceOwner owner_ = nullptr;
  std::optional<File> file_;
  std::optional<column::Merge> merge_;
  std::uint64_t rows_merged_ = 0;
};

}  // namespace pg_gpu::postgres
