#pragma once

#include <memory>

#include "device/device.h"
#include "gpu.h"

namespace pg_gpu::cuda {

// A CUDA stream, with pinned memory through which all its transfers go.
std::unique_ptr<device::Queue> make_stream_queue(Gpu& gpu);

}  // namespace pg_gpu::cuda
