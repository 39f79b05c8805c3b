#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace pg_gpu::machine {

// The control groups of this process, of version 1 or 2, with all their ancestors that it can see.
class Cgroup {
 public:
  // `root` holds `proc` and the mount points. What cannot be read counts as no limit.
  explicit Cgroup(const std::filesystem::path& root = "/");

  // The lowest of the limits at which the kernel kills or throttles.
  std::optional<std::uint64_t> memory_limit() const;
  // The bytes that can be added before one of them is reached, if the kernel drops its page cache.
  std::optional<std::uint64_t> free_memory() const;
  // The lowest quota of processor time, in cores.
  std::optional<double> cpu_quota() const;

 private:
  std::vector<std::filesystem::path> memory_groups_;
  std::vector<std::filesystem::path> cpu_groups_;
};

}  // namespace pg_gpu::machine
