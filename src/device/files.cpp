#include "device/files.h"

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

namespace pg_gpu::device {

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

void append_to_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary | std::ios::app);
  if (!(file << bytes).flush()) {
    throw std::system_error(errno, std::generic_category(), "could not write " + path.string());
  }
}

}  // namespace pg_gpu::device
