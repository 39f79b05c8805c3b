#include "engine/processor.h"

#include <oneapi/tbb/info.h>

namespace pg_gpu::engine {
namespace {

// With few cores, a kernel compiled in vain delays those that are needed.
std::size_t background_compilers(const protocol::EngineSettings& settings) {
  const std::size_t cores =
      settings.host_threads != 0 ? settings.host_threads : tbb::info::default_concurrency();
  return cores < 4 ? 0 : cores;
}

}  // namespace

Processor::Processor(const protocol::EngineSettings& settings,
                     std::unique_ptr<device::Device> device)
    : device_(std::move(device)),
      kernels_(*device_, settings.kernel_cache, background_compilers(settings)) {}

std::shared_ptr<device::Queue> Processor::borrow_queue() {
  std::unique_ptr<device::Queue> queue;
  if (const std::lock_guard lock(mutex_); !idle_queues_.empty()) {
    queue = std::move(idle_queues_.back());
    idle_queues_.pop_back();
  }
  if (!queue) queue = device_->make_queue();
  queue->resume();
  return {queue.release(), [this](device::Queue* returned) {
            const std::lock_guard lock(mutex_);
            idle_queues_.emplace_back(returned);
          }};
}

}  // namespace pg_gpu::engine
