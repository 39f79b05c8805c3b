#include "kernel.h"

#include <algorithm>

#include "check.h"

namespace pg_gpu::cuda {
namespace {

// The driver's error numbers are the runtime's.
void check_driver(CUresult result) { check(static_cast<cudaError_t>(result)); }

}  // namespace

Kernel::Kernel(const std::string& cubin, int multiprocessors) {
  check_driver(cuModuleLoadData(&module_, cubin.data()));
  check_driver(cuModuleGetFunction(&function_, module_, "pg_gpu_pipeline"));
  check_driver(
      cuFuncGetAttribute(&block_threads_, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function_));
  int blocks = 0;
  check_driver(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function_, block_threads_, 0));
  resident_blocks_ = blocks * multiprocessors;
}

Kernel::~Kernel() { cuModuleUnload(module_); }

void Kernel::launch(std::span<const kernel::u64> parameters, unsigned tiles,
                    cudaStream_t stream) const {
  // One wave of blocks, since each pays for setting up its sink and for emptying it.
  const unsigned block_warps = block_threads_ / 32;
  const unsigned blocks = std::min(resident_blocks_, (tiles + block_warps - 1) / block_warps);
  void* argument = const_cast<kernel::u64*>(parameters.data());
  check_driver(
      cuLaunchKernel(function_, blocks, 1, 1, block_threads_, 1, 1, 0, stream, &argument, nullptr));
}

}  // namespace pg_gpu::cuda
