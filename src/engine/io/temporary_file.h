#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/channel.h"

namespace pg_gpu::engine {

// For any number of threads at once. Its faults throw RunFailure (out_of_disk).
class TemporaryFile {
 public:
  // One of a backend's.
  static TemporaryFile open(const std::string& path);
  // One that has no name, and so goes with this object or the process.
  static TemporaryFile create_in(const std::string& folder);

  void write(std::string_view bytes, std::uint64_t offset) const;
  column::Batch read_batch(protocol::Extent extent) const;
  // Has the system start on that.
  void read_ahead(protocol::Extent extent) const;
  // Whether the file system has taken the room back.
  bool discard(protocol::Extent extent) const;

 private:
  TemporaryFile(const std::string& path, int flags, const char* action);

  protocol::Descriptor file_;
};

}  // namespace pg_gpu::engine
