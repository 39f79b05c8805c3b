#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "device/device.h"

namespace pg_gpu::device {

// Kernels by their source, in a folder that outlives the engine and that several servers may share.
// A file is named for all that decides its contents, and ends with a checksum.
class KernelCache {
 public:
  KernelCache(Device& device, std::filesystem::path folder);

  // Null if the kernel has yet to be compiled.
  std::unique_ptr<const Kernel> find(const std::string& source);
  // Unless it is found.
  std::unique_ptr<const Kernel> compile(const std::string& source, const Watch& watch);

 private:
  std::filesystem::path file_of(const std::string& source) const;
  void write_file(const std::string& source, const Watch& watch);
  void remove_old_files() const;

  Device& device_;
  std::filesystem::path folder_;
  std::uint64_t compiler_hash_;
  std::atomic<std::uint64_t> compilations_ = 0;
};

}  // namespace pg_gpu::device
