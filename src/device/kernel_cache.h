#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "device/compiler_pool.h"
#include "device/device.h"

namespace pg_gpu::device {

// Kernels by their source: in memory, and in a folder that outlives the engine and that several
// servers may share. A file is named for all that decides its contents, and ends with a checksum.
class KernelCache {
 public:
  // The pool must be closed before this goes.
  KernelCache(Device& device, std::filesystem::path folder, CompilerPool& compilers);

  // Null if the kernel has yet to be compiled.
  std::shared_ptr<const Kernel> find(const std::string& source);
  // Once the claim is met, `find` finds it.
  CompilerPool::Claim compile(const std::string& source, CompilerPool::Urgency urgency);

 private:
  std::filesystem::path file_of(const std::string& source) const;
  void write_file(const std::string& source, const Watch& watch);
  void remove_old_files() const;

  Device& device_;
  std::filesystem::path folder_;
  CompilerPool& compilers_;
  std::uint64_t compiler_hash_;
  std::atomic<std::uint64_t> compilations_ = 0;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Kernel>> loaded_;
};

}  // namespace pg_gpu::device
