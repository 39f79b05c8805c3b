#pragma once

#include <memory>

#include "device/device.h"

namespace pg_gpu::device {

// Runs the generated kernels on threads. Throws if they cannot be compiled, or not be loaded.
std::unique_ptr<Device> open_host_device(const protocol::EngineSettings& settings,
                                         MemoryLimits limits);

}  // namespace pg_gpu::device
