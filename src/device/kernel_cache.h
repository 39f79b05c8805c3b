#pragma once

#include <cstdint>
#include <filesystem>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "device/device.h"

namespace pg_gpu::device {

// Kernels by their source: in memory, and in a folder that outlives the engine and that several
// servers may share. A file is named for all that decides its contents, and ends with a checksum.
class KernelCache {
 public:
  // `prepare` keeps at most `compilers` at work.
  KernelCache(Device& device, std::filesystem::path folder, std::size_t compilers);

  // Null if the kernel would have to be compiled, or waited for.
  std::shared_ptr<const Kernel> find(const std::string& source);
  // Sessions that want one kernel share one compilation.
  std::shared_ptr<const Kernel> get(const std::string& source);
  // Has the kernel compiled in the background. False if it is on its way already, or if no compiler
  // is free.
  bool prepare(const std::string& source);
  bool can_prepare() const { return compilers_ > 0; }

 private:
  using Pending = std::shared_future<std::shared_ptr<const Kernel>>;
  using Promise = std::promise<std::shared_ptr<const Kernel>>;

  // Under the lock.
  Promise announce(const std::string& source);
  void fulfil(const std::string& source, Promise promise);
  std::filesystem::path file_of(const std::string& source) const;
  std::shared_ptr<const Kernel> load_or_compile(const std::string& source);
  void remove_old_files() const;

  Device& device_;
  std::filesystem::path folder_;
  std::size_t compilers_;
  std::uint64_t compiler_hash_;
  std::atomic<std::uint64_t> compilations_ = 0;
  std::mutex mutex_;
  std::unordered_map<std::string, Pending> loaded_;
  std::vector<std::future<void>> preparing_;  // Last, so that they end first.
};

}  // namespace pg_gpu::device
