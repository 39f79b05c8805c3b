#include "engine/jit/processor.h"

#include <iostream>

#include "device/limits.h"

namespace pg_gpu::engine {

Processor::Processor(const protocol::EngineSettings& settings,
                     std::unique_ptr<device::Device> device, device::CompilerPool& compilers)
    : device_(std::move(device)),
      compilers_(compilers),
      // With few cores, a compiler takes one that queries could use.
      hot_ms_(device::thread_limit(settings, machine::resources()) >= 4 ? 1 : 50) {
  if (const std::string reason = device_->why_no_compiler(); !reason.empty()) {
    std::cerr << "pg_gpu: " + device_->name() + " will interpret all pipelines: " + reason + '\n';
  } else {
    kernels_.emplace(*device_, settings.kernel_cache);
  }
}

std::shared_ptr<TieredCode> Processor::code_for(const codegen::Program& program) {
  constexpr std::size_t most_kept = 8192;
  std::string key = program.key();
  decltype(code_) dropped;  // It goes outside the lock: that can be slow.
  const std::lock_guard lock(mutex_);
  if (const auto found = code_.find(key); found != code_.end()) return found->second;
  // Hot kernels soon come back from the folder, so there is no need to choose with care.
  if (code_.size() >= most_kept || key_bytes_ > most_kept * 4096) {
    dropped.swap(code_);
    key_bytes_ = 0;
  }
  key_bytes_ += key.size();
  auto code = std::make_shared<TieredCode>(kernels_ ? &*kernels_ : nullptr, compilers_);
  return code_.emplace(std::move(key), std::move(code)).first->second;
}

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
