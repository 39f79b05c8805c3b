#include "protocol/sealed_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system_error.h"

namespace pg_gpu::protocol {
namespace {

constexpr int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;

void write_all(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_system_error("fill a message buffer");
    if (written > 0) bytes.remove_prefix(written);
  }
}

}  // namespace

Descriptor make_sealed_file(const Slices& slices) {
  Descriptor file(memfd_create("pg_gpu message", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (file.get() < 0) throw_system_error("create a message buffer");
  for (const Slice& slice : slices) {
    write_all(file, slice.copied);
    write_all(file, slice.borrowed);
  }
  if (fcntl(file.get(), F_ADD_SEALS, seals) != 0) throw_system_error("seal a message buffer");
  return file;
}

SealedFileView::SealedFileView(const Descriptor& file) {
  const int found = fcntl(file.get(), F_GET_SEALS);
  if (found < 0 || (found & seals) != seals) throw ChannelError("a message buffer is not sealed");
  struct stat status{};
  if (fstat(file.get(), &status) != 0) throw_system_error("measure a message buffer");
  size_ = status.st_size;
  start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file.get(), 0);
  if (start_ == MAP_FAILED) throw_system_error("map a message buffer");
}

SealedFileView::~SealedFileView() { munmap(start_, size_); }

}  // namespace pg_gpu::protocol
