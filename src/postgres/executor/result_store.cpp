#include "postgres/executor/result_store.h"

#include <utility>

#include "column/selection.h"
#include "postgres/common/guard.h"
#include "postgres/common/temporary_space.h"
#include "postgres/link/connection.h"
#include "protocol/encoding.h"

extern "C" {
#include "miscadmin.h"
}

namespace pg_gpu::postgres {

void ResultStore::clear(MemoryContext owner) {
  if (BufFile* file = std::exchange(file_, nullptr)) call_postgres([&] { BufFileClose(file); });
  *this = {};
  owner_ = owner;
}

void ResultStore::add_whole(column::Batch rows) { held_.push_back(std::move(rows)); }

void ResultStore::add_piece(protocol::ResultRows piece) {
  if (piece.rows.rows == 0) return;
  if (held_bytes_ < static_cast<std::uint64_t>(work_mem) << 10) {
    held_bytes_ += column::memory_of(piece.rows);
    add_whole(std::move(piece.rows));
    return;
  }
  const std::uint64_t engine_bytes = piece.bytes_on_disk;
  std::string bytes = protocol::encode(std::move(piece));
  file_bytes_ += bytes.size();
  if (file_bytes_ + engine_bytes > temporary_space().limit) {
    throw DeviceFailure{{protocol::FailureKind::out_of_disk,
                         "needs more temporary space than temp_file_limit allows"}};
  }
  filed_sizes_.push_back(bytes.size());
  call_postgres([&] {
    MemoryContext caller_memory = MemoryContextSwitchTo(owner_);
    if (file_ == nullptr) file_ = BufFileCreateTemp(false);
    BufFileWrite(file_, bytes.data(), bytes.size());
    MemoryContextSwitchTo(caller_memory);
  });
}

bool ResultStore::read_next_batch() {
  if (next_batch_ == held_.size() + filed_sizes_.size()) return false;
  next_row_ = 0;
  if (next_batch_ < held_.size()) {
    current_ = &held_[next_batch_++];
    return true;
  }
  const std::size_t filed = next_batch_++ - held_.size();
  std::string bytes(filed_sizes_[filed], 0);
  call_postgres([&] {
    if ((filed == 0 && BufFileSeek(file_, 0, 0, SEEK_SET) != 0) ||
        BufFileRead(file_, bytes.data(), bytes.size()) != bytes.size()) {
      ereport(ERROR, errcode_for_file_access(),
              errmsg("could not read a device's result from its temporary file"));
    }
  });
  read_back_ = std::get<protocol::ResultRows>(protocol::decode_message(bytes)).rows;
  current_ = &read_back_;
  return true;
}

ResultStore::Row ResultStore::next() {
  while (current_ == nullptr || next_row_ == current_->rows) {
    if (!read_next_batch()) return {nullptr, 0};
  }
  return {current_, next_row_++};
}

void ResultStore::rewind() {
  next_batch_ = 0;
  current_ = nullptr;
}

}  // namespace pg_gpu::postgres
