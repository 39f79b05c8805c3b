#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "device/device.h"
#include "device/kernel_cache.h"
#include "engine/column_cache.h"

namespace pg_gpu::engine {

// What all sessions share.
class Engine {
 public:
  Engine(const protocol::EngineSettings& settings, std::unique_ptr<device::Device> device);

  device::Device& device() { return *device_; }
  device::KernelCache& kernels() { return kernels_; }
  ColumnCache& cache() { return cache_; }

  // The most that one run may keep in host memory: its result, or texts to be ranked.
  std::uint64_t host_memory_limit() const { return host_memory_limit_; }
  protocol::DeviceStatus status();

  // Queues are costly to make, so they are kept: this one returns when it is let go.
  std::shared_ptr<device::Queue> borrow_queue();

 private:
  std::uint64_t token_;
  std::uint64_t host_memory_limit_;
  std::unique_ptr<device::Device> device_;
  device::KernelCache kernels_;
  ColumnCache cache_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<device::Queue>> idle_queues_;
};

}  // namespace pg_gpu::engine
