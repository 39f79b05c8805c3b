#include "engine/jit/tiered_code.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <iostream>
#include <system_error>

#include "codegen/backends/printer.h"
#include "device/failure.h"

namespace pg_gpu::engine {
namespace {

using Urgency = device::CompilerPool::Urgency;

// No query waits for these compilers, so they get about a tenth of a busy core.
constexpr int compiler_niceness = 10;

}  // namespace

const codegen::Assembly& TieredCode::assembly(const codegen::Program& program) {
  const std::lock_guard lock(mutex_);
  if (!assembly_) assembly_ = codegen::assemble(program);
  return *assembly_;
}

void TieredCode::count_launch(double milliseconds) {
  ++launches_;
  interpreted_ms_ += milliseconds;
}

void TieredCode::compile_in_background(const codegen::Program& program) {
  // One of the threads that ask goes on, and none waits for it.
  Clock::time_point due = next_try_;
  if (!can_compile() || Clock::now() < due ||
      !next_try_.compare_exchange_strong(due, Clock::time_point::max())) {
    return;
  }
  if (compilers_.is_crowded()) {
    next_try_ = Clock::now() + std::chrono::seconds(1);
    return;
  }
  try {
    auto claim = request(program, Urgency::background);
    const std::lock_guard lock(mutex_);
    background_.emplace(std::move(claim));
  } catch (const std::exception& error) {
    note_failure(error);
  }
}

// A compiler that has refused the source would do so again. Time, memory and threads come back.
void TieredCode::note_failure(const std::exception& error) {
  std::cerr << fmt::format("pg_gpu: a pipeline stays interpreted: {}\n", error.what());
  if (dynamic_cast<const device::RunFailure*>(&error) != nullptr ||
      dynamic_cast<const std::system_error*>(&error) != nullptr) {
    next_try_ = Clock::now() + std::chrono::minutes(5);
  }
}

bool TieredCode::find_kernel(const codegen::Program& program) {
  if (kernel() == nullptr && can_compile()) install(kernels_->find(codegen::print(program)));
  return kernel() != nullptr;
}

void TieredCode::compile(const codegen::Program& program, const std::stop_token& cancel) {
  request(program, Urgency::query).wait(cancel);
}

device::CompilerPool::Claim TieredCode::request(const codegen::Program& program, Urgency urgency) {
  const auto work = [weak = weak_from_this(), kernels = kernels_, source = codegen::print(program),
                     urgency](const device::Watch& watch) {
    if (urgency == Urgency::background) setpriority(PRIO_PROCESS, gettid(), compiler_niceness);
    try {
      auto kernel = kernels->compile(source, watch);
      if (const auto code = weak.lock()) code->install(std::move(kernel));
    } catch (const std::exception& error) {
      if (const auto code = weak.lock(); code && urgency == Urgency::background) {
        code->note_failure(error);
      }
      throw;
    }
  };
  return compilers_.request(this, urgency, work);
}

void TieredCode::install(std::unique_ptr<const device::Kernel> kernel) {
  const std::lock_guard lock(mutex_);
  if (!loaded_) loaded_ = std::move(kernel);
  kernel_ = loaded_.get();
}

}  // namespace pg_gpu::engine
