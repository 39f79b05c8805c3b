#include "postgres/output/result_store.h"

#include <algorithm>
#include <utility>

#include "column/selection.h"
#include "postgres/common/guard.h"
#include "postgres/types/collation.h"
#include "protocol/encoding.h"

extern "C" {
#include "commands/tablespace.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "utils/wait_event.h"
}

namespace pg_gpu::postgres {
namespace {

// `step` moves some of the bytes, as FileRead and FileWrite do.
template <typename Step>
void transfer(const char* action, char* bytes, std::size_t size, std::uint64_t offset, Step step) {
  constexpr std::size_t most_at_once = std::size_t{16} << 20;
  call_postgres([&] {
    for (std::size_t done = 0; done < size;) {
      CHECK_FOR_INTERRUPTS();
      errno = EIO;
      const auto moved = step(bytes + done, static_cast<int>(std::min(size - done, most_at_once)),
                              static_cast<off_t>(offset + done));
      if (moved <= 0) {
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not %s the temporary file of a device's result: %m", action));
      }
      done += moved;
    }
  });
}

std::int64_t blocks_reached(std::uint64_t offset, std::size_t size) {
  return static_cast<std::int64_t>((offset + size) / BLCKSZ - offset / BLCKSZ);
}

column::Merge::Collate collator(const plan::SortKey& key) {
  if (!is_collated(key)) return nullptr;
  return [collation = key.collation.id](std::string_view left, std::string_view right) {
    return call_postgres([&] { return compare_texts(left, right, collation); });
  };
}

}  // namespace

// A sort's texts are characters or go by their bytes: it has ranks in place of any other.
bool is_collated(const plan::SortKey& key) {
  return key.value.type.kind == plan::Kind::text && key.collation != plan::bytewise;
}

void ResultStore::begin() {
  clear();
  owner_ = CurrentResourceOwner;
}

void ResultStore::clear() {
  if (const auto file = std::exchange(file_, std::nullopt))
    call_postgres([&] { FileClose(*file); });
  *this = {};
}

void ResultStore::open_file() {
  file_ = call_postgres([&] {
    PrepareTempTablespaces();
    ResourceOwner current = std::exchange(CurrentResourceOwner, owner_);
    const File file = OpenTemporaryFile(false);
    CurrentResourceOwner = current;
    return file;
  });
  write(std::exchange(buffer_, {}), 0);
}

void ResultStore::finish(column::Batch whole, protocol::StoredRows stored) {
  whole_ = std::move(whole);
  stored_ = std::move(stored);
  for (const protocol::Blocks& run : stored_.runs) {
    for (const protocol::Extent& block : run) stored_bytes_ = std::max(stored_bytes_, block.end());
  }
  if (file_bytes() == 0) return;
  // PostgreSQL counts against temp_file_limit only what it has written itself.
  write(read({stored_bytes_ - 1, 1}), stored_bytes_ - 1);
  pgBufferUsage.temp_blks_written += blocks_reached(0, stored_bytes_);
}

std::uint64_t ResultStore::bytes() const { return column::memory_of(whole_) + stored_bytes_; }

void ResultStore::write(std::string_view bytes, std::uint64_t offset) {
  transfer("write", const_cast<char*>(bytes.data()), bytes.size(), offset,
           [file = file_.value()](char* some, int size, off_t from) {
             return FileWrite(file, some, size, from, WAIT_EVENT_BUFFILE_WRITE);
           });
}

std::string_view ResultStore::read(protocol::Extent extent) {
  if (!file_) return std::string_view(buffer_).substr(extent.offset, extent.size);
  buffer_.resize(extent.size);
  transfer("read", buffer_.data(), extent.size, extent.offset,
           [file = *file_](char* some, int most, off_t from) {
             return FileRead(file, some, most, from, WAIT_EVENT_BUFFILE_READ);
           });
  pgBufferUsage.temp_blks_read += blocks_reached(extent.offset, extent.size);
  return buffer_;
}

void ResultStore::begin_merge() {
  std::vector<column::Merge::Key> keys;
  for (const plan::SortKey& key : stored_.merge_keys)
    keys.push_back(column::Merge::Key::of(key, collator(key)));
  const auto next_block = [this, blocks_read = std::vector<std::size_t>(stored_.runs.size())](
                              std::size_t run) mutable -> std::optional<column::Batch> {
    const protocol::Blocks& blocks = stored_.runs[run];
    if (blocks_read[run] == blocks.size()) return std::nullopt;
    return protocol::decode_batch(read(blocks[blocks_read[run]++]));
  };
  merge_.emplace(stored_.runs.size(), std::move(keys), next_block);
  rows_merged_ = 0;
}

column::Merge& ResultStore::merge_at_position() {
  if (!merge_ || rows_merged_ > position_) begin_merge();
  column::Merge& merge = merge_.value();
  for (std::uint64_t passed = 1; rows_merged_ < position_ && passed != 0; rows_merged_ += passed) {
    check_for_interrupts();
    passed = merge.next(position_ - rows_merged_).rows;
  }
  return merge;
}

column::Stretch ResultStore::next(std::uint64_t most_rows) {
  most_rows = std::min(most_rows, rows() - position_);
  if (most_rows == 0) return {};
  if (whole_.rows != 0)
    return {&whole_, std::exchange(position_, position_ + most_rows), most_rows};
  const column::Stretch stretch = merge_at_position().next(most_rows);
  rows_merged_ = position_ += stretch.rows;
  return stretch;
}

const column::Batch& ResultStore::next_batch() {
  return whole_.rows != 0 ? whole_ : *merge_at_position().peek();
}

}  // namespace pg_gpu::postgres
