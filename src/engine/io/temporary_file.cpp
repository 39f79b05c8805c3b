#include "engine/io/temporary_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <memory>
#include <span>
#include <system_error>

#include "device/failure.h"

namespace pg_gpu::engine {
namespace {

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

TemporaryFile::TemporaryFile(const std::string& path, int flags, const char* action)
    : file_(::open(path.c_str(), O_RDWR | O_CLOEXEC | flags, 0666)) {
  if (file_.get() < 0) fail(action);
}

TemporaryFile TemporaryFile::open(const std::string& path) { return {path, 0, "open"}; }

TemporaryFile TemporaryFile::create_in(const std::string& folder) {
  static std::atomic<std::uint64_t> files_made = 0;
  mkdir(folder.c_str(), 0777);  // The server's umask gives both their modes.
  // If the engine dies before the name is gone, PostgreSQL knows the file by it for one to remove.
  const std::string path =
      folder + "/pgsql_tmp_gpu" + std::to_string(getpid()) + '.' + std::to_string(files_made++);
  TemporaryFile file(path, O_CREAT | O_TRUNC, "create");
  unlink(path.c_str());
  return file;
}

void TemporaryFile::write(std::string_view bytes, std::uint64_t offset) const {
  transfer_all(pwrite, "write", file_.get(), std::span(bytes), offset);
}

column::Batch TemporaryFile::read_batch(protocol::Extent extent) const {
  const auto bytes = std::make_unique_for_overwrite<char[]>(extent.size);
  transfer_all(pread, "read", file_.get(), std::span(bytes.get(), extent.size), extent.offset);
  return protocol::decode_batch({bytes.get(), extent.size});
}

void TemporaryFile::read_ahead(protocol::Extent extent) const {
  posix_fadvise(file_.get(), static_cast<off_t>(extent.offset), static_cast<off_t>(extent.size),
                POSIX_FADV_WILLNEED);
}

bool TemporaryFile::discard(protocol::Extent extent) const {
  return fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                   static_cast<off_t>(extent.offset), static_cast<off_t>(extent.size)) == 0;
}

}  // namespace pg_gpu::engine
