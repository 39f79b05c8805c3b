#pragma once

#include <memory>

#include "device/device.h"

namespace pg_gpu::device {

// Runs pipelines on threads.
std::unique_ptr<Device> open_host_device(const protocol::EngineSettings& settings,
                                         MemoryLimits limits);

}  // namespace pg_gpu::device
