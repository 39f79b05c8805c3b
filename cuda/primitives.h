#pragma once

// The kernels that are compiled with the engine.

#include <cuda_runtime_api.h>

#include "device/device.h"

namespace pg_gpu::cuda {

void launch_row_step(const device::RowStep& step, std::uint32_t rows, cudaStream_t stream);

// As Queue::sort; `stream` is the queue's.
device::Buffer sort_rows(device::Queue& queue, cudaStream_t stream,
                         std::span<const device::SortWord> key, std::uint32_t rows,
                         std::uint32_t wanted);

}  // namespace pg_gpu::cuda
