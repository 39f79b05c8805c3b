#pragma once

#include <cstddef>
#include <string_view>

#include "protocol/channel.h"
#include "protocol/encoding.h"

namespace pg_gpu::protocol {

// A memfd with these bytes, which nobody can change any more.
Descriptor make_sealed_file(const Slices& slices);

// Refuses a file that is not sealed: reading one that shrinks would raise SIGBUS.
class SealedFileView {
 public:
  explicit SealedFileView(const Descriptor& file);
  SealedFileView(const SealedFileView&) = delete;
  SealedFileView& operator=(const SealedFileView&) = delete;
  ~SealedFileView();

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace pg_gpu::protocol
