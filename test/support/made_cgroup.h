#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "machine/cgroup.h"
#include "support/local_engine.h"

namespace pg_gpu::support {

// The files that the kernel would show of a process's control groups.
class MadeCgroup {
 public:
  static constexpr const char* unified_mount =
      "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

  explicit MadeCgroup(const std::string& membership, const std::string& mounts = unified_mount) {
    write_file("proc/self/cgroup", membership);
    write_file("proc/self/mountinfo", "24 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
  }

  // Under /sys/fs/cgroup.
  void write(const std::string& name, const std::string& line) const {
    write_file("sys/fs/cgroup/" + name, line + '\n');
  }
  machine::Cgroup read() const { return machine::Cgroup(root_.path()); }

 private:
  void write_file(const std::string& name, const std::string& lines) const {
    std::filesystem::create_directories((root_.path() / name).parent_path());
    std::ofstream(root_.path() / name) << lines;
  }

  ScratchFolder root_;
};

}  // namespace pg_gpu::support
