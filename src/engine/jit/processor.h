#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "device/device.h"
#include "device/kernel_cache.h"

namespace pg_gpu::engine {

// A device, with its kernels and its queues.
class Processor {
 public:
  Processor(const protocol::EngineSettings& settings, std::unique_ptr<device::Device> device,
            device::CompilerPool& compilers);

  device::Device& device() { return *device_; }
  device::KernelCache& kernels() { return kernels_; }
  // Whether a run that waits for a kernel should have the next ones compiled, by guessing them.
  bool may_compile_ahead() { return has_spare_cores_ && compilers_.has_room(); }

  // Queues are costly to make, so they are kept: this one returns when it is let go.
  std::shared_ptr<device::Queue> borrow_queue();
  void drop_idle_queues();

 private:
  std::unique_ptr<device::Device> device_;
  device::KernelCache kernels_;
  device::CompilerPool& compilers_;
  bool has_spare_cores_;  // With few, a kernel compiled in vain delays those that are needed.
  std::mutex mutex_;
  std::vector<std::unique_ptr<device::Queue>> idle_queues_;
};

}  // namespace pg_gpu::engine
