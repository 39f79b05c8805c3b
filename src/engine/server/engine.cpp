#include "engine/server/engine.h"

#include <algorithm>

#include "device/limits.h"
#include "engine/server/failures.h"

namespace pg_gpu::engine {
namespace {

std::unique_ptr<Coprocessor> open_coprocessor(const protocol::EngineSettings& settings,
                                              device::Budgets& budgets,
                                              device::CompilerPool& compilers) {
  if (!budgets.has_two_tiers) return nullptr;
  try {
    return std::make_unique<Coprocessor>(settings, budgets.host, compilers);
  } catch (const std::exception& error) {
    log_line(std::string("the host's cores will not help the GPU: ") + error.what());
    return nullptr;
  }
}

}  // namespace

Engine::Engine(const protocol::EngineSettings& settings, device::OpenedDevice opened)
    : token_(settings.token),
      why_no_gpu_(std::move(opened.why_no_gpu)),
      compilers_(device::compiler_limits(settings, machine::resources())),
      processor_(settings, std::move(opened.device), compilers_),
      coprocessor_(open_coprocessor(settings, device().budgets(), compilers_)),
      cache_(std::min(device().budgets().device.limit(), device().budgets().host.limit()) / 16),
      placement_(cache_, device()),
      memory_(device().budgets()) {
  device::Budgets& budgets = device().budgets();
  budgets.device.reclaim_with([this] { return placement_.vacate(); });
  budgets.host.reclaim_with([this] { return placement_.vacate_host(); });
}

protocol::DeviceStatus Engine::status() {
  const device::Budgets& budgets = device().budgets();
  return {token_,
          device().name(),
          device().kind(),
          (coprocessor_ ? coprocessor_->processor() : processor_).device().host_threads(),
          budgets.device.used(),
          budgets.device.limit(),
          budgets.most_cached_on_device() + budgets.most_cached_on_host(),
          budgets.host.limit(),
          memory_.inputs().limit(),
          coprocessor_ != nullptr,
          why_no_gpu_};
}

}  // namespace pg_gpu::engine
