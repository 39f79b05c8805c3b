#include "engine/server/engine.h"

#include <algorithm>

#include "device/limits.h"

namespace pg_gpu::engine {

Engine::Engine(const protocol::EngineSettings& settings, device::OpenedDevice opened)
    : token_(settings.token),
      threads_(device::thread_limit(settings, machine::resources())),
      why_no_gpu_(std::move(opened.why_no_gpu)),
      compilers_(device::compiler_limits(settings, machine::resources())),
      processor_(settings, std::move(opened.device), compilers_),
      coprocessor_(
          device().budgets().has_two_tiers
              ? std::make_unique<Coprocessor>(settings, device().budgets().host, compilers_)
              : nullptr),
      cache_(std::min(device().budgets().device.limit(), device().budgets().host.limit()) / 16),
      text_orders_(device().budgets()),
      placement_(cache_, text_orders_, device()),
      memory_(device().budgets()),
      text_sharing_(cache_, device().budgets(), memory_),
      text_compression_(cache_, device().budgets()) {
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
          why_no_gpu_,
          device().why_no_compiler()};
}

}  // namespace pg_gpu::engine
