#pragma once

#include <cstdint>
#include <filesystem>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "device/device.h"

namespace pg_gpu::device {

// Kernels by their source: in memory, and in a folder that outlives the engine and that several
// servers may share. A file is named for all that decides its contents, and ends with a checksum.
class KernelCache {
 public:
  KernelCache(Device& device, std::filesystem::path folder);

  // Null if the kernel would have to be compiled, or waited for.
  std::shared_ptr<const Kernel> find(const std::string& source);
  // Sessions that want one kernel share one compilation.
  std::shared_ptr<const Kernel> get(const std::string& source);

 private:
  using Pending = std::shared_future<std::shared_ptr<const Kernel>>;

  std::filesystem::path file_of(const std::string& source) const;
  std::shared_ptr<const Kernel> load_or_compile(const std::string& source);
  void remove_old_files() const;

  Device& device_;
  std::filesystem::path folder_;
  std::uint64_t compiler_hash_;
  std::atomic<std::uint64_t> compilations_ = 0;
  std::mutex mutex_;
  std::unordered_map<std::string, Pending> loaded_;
};

}  // namespace pg_gpu::device
