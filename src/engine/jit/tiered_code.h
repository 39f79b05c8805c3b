#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "codegen/backends/assembler.h"
#include "device/compiler_pool.h"
#include "device/kernel_cache.h"

namespace pg_gpu::engine {

// What one device can run for all programs with one key: bytecode at once, and a kernel once that
// has been compiled. Each function takes any such program. All runs share it.
class TieredCode : public std::enable_shared_from_this<TieredCode> {
 public:
  // `kernels` is null if the device has no compiler.
  TieredCode(device::KernelCache* kernels, device::CompilerPool& compilers)
      : kernels_(kernels), compilers_(compilers) {}

  const codegen::Assembly& assembly(const codegen::Program& program);
  // Null until it is there. It then stays.
  const device::Kernel* kernel() const { return kernel_; }

  // What has been interpreted so far.
  std::uint64_t launches() const { return launches_; }
  double interpreted_ms() const { return interpreted_ms_; }
  void count_launch(double milliseconds);

  // Does nothing a second time, unless the compiler was killed some minutes ago. Never throws.
  void compile_in_background(const codegen::Program& program);
  // Whether the kernel is there without compiling, if need be from an earlier engine.
  bool find_kernel(const codegen::Program& program);
  bool can_compile() const { return kernels_ != nullptr; }
  // Throws if the compiler fails, or on a cancel.
  void compile(const codegen::Program& program, const std::stop_token& cancel);

 private:
  using Clock = device::CompilerPool::Clock;

  device::CompilerPool::Claim request(const codegen::Program& program,
                                      device::CompilerPool::Urgency urgency);
  void note_failure(const std::exception& error);
  void install(std::unique_ptr<const device::Kernel> kernel);

  device::KernelCache* kernels_;
  device::CompilerPool& compilers_;
  std::mutex mutex_;
  std::optional<codegen::Assembly> assembly_;
  std::unique_ptr<const device::Kernel> loaded_;
  std::atomic<const device::Kernel*> kernel_ = nullptr;
  std::optional<device::CompilerPool::Claim> background_;
  std::atomic<Clock::time_point> next_try_{};
  std::atomic<std::uint64_t> launches_ = 0;
  std::atomic<double> interpreted_ms_ = 0;
};

}  // namespace pg_gpu::engine
