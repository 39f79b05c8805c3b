#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "device/device.h"
#include "device/kernel_cache.h"
#include "engine/column_cache.h"
#include "engine/placement.h"
#include "engine/working_memory.h"

namespace pg_gpu::engine {

// What all sessions share.
class Engine {
 public:
  Engine(const protocol::EngineSettings& settings, std::unique_ptr<device::Device> device);

  device::Device& device() { return *device_; }
  device::KernelCache& kernels() { return kernels_; }
  ColumnCache& cache() { return cache_; }
  Placement& placement() { return placement_; }
  WorkingMemory& memory() { return memory_; }

  protocol::DeviceStatus status();

  // Queues are costly to make, so they are kept: this one returns when it is let go.
  std::shared_ptr<device::Queue> borrow_queue();

 private:
  std::uint64_t token_;
  std::unique_ptr<device::Device> device_;
  device::KernelCache kernels_;
  ColumnCache cache_;
  Placement placement_;
  WorkingMemory memory_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<device::Queue>> idle_queues_;
};

}  // namespace pg_gpu::engine
