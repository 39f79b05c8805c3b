#include "engine/jit/run_kernels.h"

#include "device/failure.h"

namespace pg_gpu::engine {
namespace {

device::RunFailure not_compiled() {
  return {protocol::FailureKind::compiling, "its kernels are being compiled"};
}

}  // namespace

RunKernels::RunKernels(Processor& processor, const protocol::Run& request, const Backend& backend,
                       std::stop_token cancel)
    : processor_(processor),
      backend_(backend),
      cancel_(std::move(cancel)),
      waits_(request.wait_for_compiler) {
  if (request.patience_ms == 0) return;
  patient_until_ =
      Clock::now() + std::chrono::milliseconds(static_cast<std::int64_t>(request.patience_ms));
}

std::shared_ptr<const device::Kernel> RunKernels::get(const std::string& source,
                                                      const std::function<void()>& meanwhile) {
  device::KernelCache& kernels = processor_.kernels();
  if (auto kernel = kernels.find(source)) return kernel;
  if (!waits_) throw not_compiled();
  const auto started = Clock::now();
  backend_.report(protocol::Phase::compiling);
  const device::CompilerPool::Claim claim = kernels.compile(source, backend_.urgency);
  meanwhile();
  const bool is_compiled = claim.wait(cancel_, patient_until_);
  backend_.report(protocol::Phase::running);
  if (!is_compiled) throw not_compiled();
  auto kernel = kernels.find(source);
  if (!kernel) throw std::runtime_error("a new kernel is gone from pg_gpu.kernel_cache");
  const std::chrono::duration<double, std::milli> waited = Clock::now() - started;
  ++compilations_.waits;
  compilations_.milliseconds += waited.count();
  return kernel;
}

void RunKernels::always_wait() {
  waits_ = true;
  patient_until_ = Clock::time_point::max();
}

void RunKernels::compile_ahead(const std::string& source) {
  device::KernelCache& kernels = processor_.kernels();
  if (!processor_.may_compile_ahead() || kernels.find(source)) return;
  guessed_.push_back(kernels.compile(source, device::CompilerPool::Urgency::guess));
}

}  // namespace pg_gpu::engine
