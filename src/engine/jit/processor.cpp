#include "engine/jit/processor.h"

#include "device/limits.h"

namespace pg_gpu::engine {

Processor::Processor(const protocol::EngineSettings& settings,
                     std::unique_ptr<device::Device> device, device::CompilerPool& compilers)
    : device_(std::move(device)),
      kernels_(*device_, settings.kernel_cache, compilers),
      compilers_(compilers),
      has_spare_cores_(device::thread_limit(settings, machine::resources()) >= 4) {}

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

void Processor::drop_idle_queues() {
  std::vector<std::unique_ptr<device::Queue>> idle;  // They go outside the lock: that can be slow.
  const std::lock_guard lock(mutex_);
  idle.swap(idle_queues_);
}

}  // namespace pg_gpu::engine
