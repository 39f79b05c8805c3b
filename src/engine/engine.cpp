#include "engine/engine.h"

#include <oneapi/tbb/info.h>

#include <algorithm>

namespace pg_gpu::engine {

namespace {

// With few cores, a kernel compiled in vain delays those that are needed.
std::size_t background_compilers(const protocol::EngineSettings& settings) {
  const std::size_t cores =
      settings.host_threads != 0 ? settings.host_threads : tbb::info::default_concurrency();
  return cores < 4 ? 0 : cores;
}

}  // namespace

Engine::Engine(const protocol::EngineSettings& settings, std::unique_ptr<device::Device> device)
    : token_(settings.token),
      device_(std::move(device)),
      kernels_(*device_, settings.kernel_cache, background_compilers(settings)),
      cache_(std::min(device_->budgets().device.limit(), device_->budgets().host.limit()) / 16),
      placement_(cache_, *device_),
      memory_(device_->budgets()) {
  device_->budgets().device.reclaim_with([this] { return placement_.vacate(); });
  device_->budgets().host.reclaim_with([this] { return placement_.vacate_host(); });
}

protocol::DeviceStatus Engine::status() {
  const device::Budgets& budgets = device_->budgets();
  return {token_,
          device_->name(),
          device_->kind(),
          device_->host_threads(),
          budgets.device.used(),
          budgets.device.limit(),
          budgets.most_cached_on_device() + budgets.most_cached_on_host(),
          budgets.host.limit(),
          memory_.inputs().limit()};
}

std::shared_ptr<device::Queue> Engine::borrow_queue() {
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
