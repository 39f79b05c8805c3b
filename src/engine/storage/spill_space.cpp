#include "engine/storage/spill_space.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "column/selection.h"
#include "device/failure.h"
#include "engine/storage/storage.h"
#include "protocol/encoding.h"

namespace pg_gpu::engine {
namespace {

// A file system gives back only whole blocks.
std::uint64_t in_whole_blocks(std::uint64_t bytes) { return (bytes + 4095) / 4096 * 4096; }

[[noreturn]] void fail(const std::string& action) {
  throw device::RunFailure(
      protocol::FailureKind::out_of_disk,
      "could not " + action + " a temporary file: " + std::generic_category().message(errno));
}

template <typename Transfer, typename Byte>
void transfer_all(Transfer transfer, const char* action, int file, std::span<Byte> bytes,
                  std::uint64_t offset) {
  while (!bytes.empty()) {
    errno = EIO;
    const ssize_t done = transfer(file, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (done <= 0) fail(action);
    bytes = bytes.subspan(done);
    offset += done;
  }
}

}  // namespace

std::uint64_t weight_of(const column::Batch& batch) {
  std::uint64_t weight = batch.rows * weight_of_a_row;
  for (const column::Column& column : batch.columns) {
    weight += stored_bytes(column, batch.rows) + (column.coded ? column.texts.bytes.size() : 0);
  }
  return weight;
}

void SpillSpace::occupy(std::uint64_t bytes) {
  occupied_ += bytes;
  if (occupied_ > allowed_.limit) {
    throw device::RunFailure(protocol::FailureKind::out_of_disk,
                             "needs more temporary space than temp_file_limit allows");
  }
}

int SpillSpace::file() {
  if (file_.get() >= 0) return file_.get();
  static std::atomic<std::uint64_t> files_made = 0;
  mkdir(allowed_.folder.c_str(), 0777);  // The server's umask gives both their modes.
  // If the engine dies before the name is gone, PostgreSQL knows the file by it for one to remove.
  const std::string path = allowed_.folder + "/pgsql_tmp_gpu" + std::to_string(getpid()) + '.' +
                           std::to_string(files_made++);
  file_ = protocol::Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file_.get() < 0) fail("create");
  unlink(path.c_str());
  return file_.get();
}

SpillSpace::Block::Block(SpillSpace& space, column::Batch batch)
    : space_(space), rows_(batch.rows), weight_(weight_of(batch)), lease_(space.host_) {
  // The last eighth is for results, and for the pieces on their way.
  if (lease_.try_to_reach(column::memory_of(batch), space.host_.limit() / 8)) {
    batch_ = std::make_shared<const column::Batch>(std::move(batch));
    return;
  }
  std::string bytes;
  protocol::append_encoded(bytes, batch);
  offset_ = space.end_;
  size_ = bytes.size();
  space.occupy(in_whole_blocks(size_));
  transfer_all(pwrite, "write", space.file(), std::span(bytes), offset_);
  space.end_ += in_whole_blocks(size_);
}

SpillSpace::Block::~Block() {
  if (batch_) return;
  const std::uint64_t room = in_whole_blocks(size_);
  if (fallocate(space_.file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                static_cast<off_t>(offset_), static_cast<off_t>(room)) == 0) {
    space_.occupied_ -= room;
  }
}

std::shared_ptr<const column::Batch> SpillSpace::Block::read() const {
  if (batch_) return batch_;
  std::string bytes(size_, 0);
  transfer_all(pread, "read", space_.file_.get(), std::span(bytes), offset_);
  return std::make_shared<const column::Batch>(protocol::decode_batch(bytes));
}

void SpillSpace::Block::read_ahead() const {
  if (batch_) return;
  posix_fadvise(space_.file_.get(), static_cast<off_t>(offset_), static_cast<off_t>(size_),
                POSIX_FADV_WILLNEED);
}

}  // namespace pg_gpu::engine
