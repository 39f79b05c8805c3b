#pragma once

#include <memory>

#include "device/device.h"

namespace pg_gpu::device {

// Runs the generated kernels on threads. Throws if the C++ compiler does not work.
std::unique_ptr<Device> open_host_device(const protocol::EngineSettings& settings);

}  // namespace pg_gpu::device
