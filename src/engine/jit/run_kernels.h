#pragma once

#include <functional>
#include <list>
#include <stop_token>

#include "engine/jit/backend.h"
#include "engine/jit/processor.h"

namespace pg_gpu::engine {

// Gets one run its kernels, and waits for their compilation if the run's backend would.
class RunKernels {
 public:
  RunKernels(Processor& processor, const protocol::Run& request, const Backend& backend,
             std::stop_token cancel);

  // Calls `meanwhile` before it waits. Throws RunFailure if it may not wait, or not so long.
  std::shared_ptr<const device::Kernel> get(const std::string& source,
                                            const std::function<void()>& meanwhile);
  // From now on, for any length of time.
  void always_wait();

  // If a compiler is free. The compilation goes on for as long as this object lasts,
  void compile_ahead(const std::string& source);
  // or else one that has taken it over.
  void take_over(RunKernels& other) { guessed_.splice(guessed_.end(), other.guessed_); }

  protocol::Compilations compilations() const { return compilations_; }

 private:
  using Clock = device::CompilerPool::Clock;

  Processor& processor_;
  const Backend& backend_;
  std::stop_token cancel_;
  bool waits_;
  Clock::time_point patient_until_ = Clock::time_point::max();
  std::list<device::CompilerPool::Claim> guessed_;
  protocol::Compilations compilations_;
};

}  // namespace pg_gpu::engine
