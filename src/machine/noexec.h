#pragma once

#include <sys/statvfs.h>

#include <filesystem>

namespace pg_gpu::machine {

// Whether a folder lies, or once it is made will lie, on a file system that is mounted noexec.
inline bool is_noexec(std::filesystem::path folder) {
  struct statvfs status{};
  while (statvfs(folder.c_str(), &status) != 0) {
    if (!folder.has_relative_path()) return false;
    folder = folder.parent_path();
  }
  return (status.f_flag & ST_NOEXEC) != 0;
}

}  // namespace pg_gpu::machine
