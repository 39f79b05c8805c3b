#include "postgres/executor/result_store.h"

#include <algorithm>
#include <utility>

#include "postgres/common/guard.h"
#include "postgres/common/temporary_space.h"
#include "postgres/engine_client/connection.h"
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

// A sort's texts are characters or go by their bytes: it has ranks in place of any other.
column::Merge::Collate collator(const plan::SortKey& key) {
  if (key.value.type.kind != plan::Kind::text || key.collation == plan::bytewise) return nullptr;
  return [collation = key.collation.id](std::string_view left, std::string_view right) {
    return call_postgres([&] { return compare_texts(left, right, collation); });
  };
}

}  // namespace

void ResultStore::begin() {
  clear();
  owner_ = CurrentResourceOwner;
}

void ResultStore::clear() {
  if (const auto file = std::exchange(file_, std::nullopt))
    call_postgres([&] { FileClose(*file); });
  *this = {};
}

void ResultStore::add(const protocol::ResultRows& rows) {
  const std::uint64_t start = block_starts_.back();
  if (rows.begins_run) runs_.push_back({block_starts_.size() - 1, 0, 0});
  for (const std::uint64_t end : rows.block_ends) block_starts_.push_back(start + end);
  runs_.at(runs_.size() - 1).end_block = block_starts_.size() - 1;

  const std::uint64_t all_bytes = start + rows.blocks.size();
  if (!file_ && all_bytes <= static_cast<std::uint64_t>(work_mem) << 10) {
    buffer_ += rows.blocks;
    return;
  }
  if (all_bytes + rows.bytes_on_disk > temporary_space().limit) {
    throw DeviceFailure{{protocol::FailureKind::out_of_disk,
                         "needs more temporary space than temp_file_limit allows"}};
  }
  if (!file_) {
    file_ = call_postgres([&] {
      PrepareTempTablespaces();
      ResourceOwner current = std::exchange(CurrentResourceOwner, owner_);
      const File file = OpenTemporaryFile(false);
      CurrentResourceOwner = current;
      return file;
    });
    write(std::exchange(buffer_, {}));
  }
  write(rows.blocks);
}

void ResultStore::write(std::string_view bytes) {
  transfer("write", const_cast<char*>(bytes.data()), bytes.size(), file_bytes_,
           [file = file_.value()](char* some, int size, off_t offset) {
             return FileWrite(file, some, size, offset, WAIT_EVENT_BUFFILE_WRITE);
           });
  pgBufferUsage.temp_blks_written += blocks_reached(file_bytes_, bytes.size());
  file_bytes_ += bytes.size();
}

std::string_view ResultStore::read(std::uint64_t offset, std::size_t size) {
  if (!file_) return std::string_view(buffer_).substr(offset, size);
  buffer_.resize(size);
  transfer("read", buffer_.data(), size, offset, [file = *file_](char* some, int most, off_t from) {
    return FileRead(file, some, most, from, WAIT_EVENT_BUFFILE_READ);
  });
  pgBufferUsage.temp_blks_read += blocks_reached(offset, size);
  return buffer_;
}

std::optional<column::Batch> ResultStore::next_block(SortedRun& run) {
  if (run.next_block == run.end_block) return std::nullopt;
  const std::uint64_t start = block_starts_[run.next_block++];
  return protocol::decode_batch(read(start, block_starts_[run.next_block] - start));
}

void ResultStore::finish(column::Batch whole, const std::vector<plan::SortKey>& keys) {
  whole_ = std::move(whole);
  for (const plan::SortKey& key : keys) {
    keys_.push_back({key.value.index, key.descending, key.nulls_first, collator(key)});
  }
}

column::Stretch ResultStore::next(std::uint64_t most_rows) {
  if (const std::uint64_t rows = std::min(most_rows, whole_.rows - next_row_); rows != 0)
    return {&whole_, std::exchange(next_row_, next_row_ + rows), rows};
  if (runs_.empty()) return {};
  if (!merge_) {
    for (SortedRun& run : runs_) run.next_block = run.first_block;
    merge_.emplace(runs_.size(), keys_, [this](std::size_t run) { return next_block(runs_[run]); });
  }
  return merge_->next(most_rows);
}

void ResultStore::rewind() {
  next_row_ = 0;
  merge_.reset();
}

}  // namespace pg_gpu::postgres
