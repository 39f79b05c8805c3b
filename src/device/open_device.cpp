#include <dlfcn.h>

#include <iostream>

#include "device/device.h"
#include "device/failure.h"
#include "device/host_device.h"
#include "device/limits.h"
#include "device/program.h"

namespace pg_gpu::device {
namespace {

std::unique_ptr<Device> open_cuda(const protocol::EngineSettings& settings) {
  const auto module = beside_this_program("pg_gpu_cuda.so");
  if (!std::filesystem::exists(module)) {
    throw std::runtime_error("pg_gpu was built without the CUDA toolkit");
  }
  void* library = dlopen(module.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* open = library == nullptr ? nullptr : dlsym(library, open_cuda_device_symbol);
  if (open == nullptr) throw std::runtime_error(dlerror());
  const std::size_t colon = settings.device.find(':');
  const int ordinal = colon == std::string::npos ? 0 : std::stoi(settings.device.substr(colon + 1));
  return std::unique_ptr<Device>(reinterpret_cast<OpenCudaDevice*>(open)(settings, ordinal));
}

}  // namespace

OpenedDevice open_device(const protocol::EngineSettings& settings) {
  std::string why_no_gpu;
  if (settings.device != "host") {
    try {
      return {open_cuda(settings)};
    } catch (const std::exception& error) {
      why_no_gpu = std::string("no CUDA device (") + error.what() + ")";
    }
    if (settings.device != "auto") throw RunFailure(protocol::FailureKind::no_device, why_no_gpu);
    std::cerr << "pg_gpu: " + why_no_gpu + "; using the host device\n";
  }
  return {open_host_device(settings, memory_limits(settings, machine::resources(), {})),
          why_no_gpu};
}

}  // namespace pg_gpu::device
