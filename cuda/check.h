#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "device/failure.h"

namespace pg_gpu::cuda {

// Most errors poison the context, and none but a lack of memory is expected: start afresh.
inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  if (error == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw device::out_of_memory("the GPU is out of memory");
  }
  throw device::DeviceLost(std::string("CUDA: ") + cudaGetErrorString(error));
}

}  // namespace pg_gpu::cuda
