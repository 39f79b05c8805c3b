#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "device/device.h"
#include "engine/jit/tiered_code.h"

namespace pg_gpu::engine {

// A device, with its code and its queues.
class Processor {
 public:
  Processor(const protocol::EngineSettings& settings, std::unique_ptr<device::Device> device,
            device::CompilerPool& compilers);

  device::Device& device() { return *device_; }
  std::shared_ptr<TieredCode> code_for(const codegen::Program& program);
  // A pipeline that comes again is compiled once it has been interpreted for this long in all.
  double hot_ms() const { return hot_ms_; }

  // Queues are costly to make, so they are kept: this one returns when it is let go.
  std::shared_ptr<device::Queue> borrow_queue();
  void drop_idle_queues();

 private:
  std::unique_ptr<device::Device> device_;
  std::optional<device::KernelCache> kernels_;
  device::CompilerPool& compilers_;
  double hot_ms_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<TieredCode>> code_;
  std::size_t key_bytes_ = 0;
  std::vector<std::unique_ptr<device::Queue>> idle_queues_;
};

}  // namespace pg_gpu::engine
