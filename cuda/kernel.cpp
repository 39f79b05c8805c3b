#include "kernel.h"

#include <algorithm>

#include "check.h"
#include "kernels/shape.h"

namespace pg_gpu::cuda {
namespace {

// The driver's error numbers are the runtime's.
void check_driver(CUresult result) { check(static_cast<cudaError_t>(result)); }

}  // namespace

Kernel::Kernel(const std::string& cubin, int multiprocessors) {
  check_driver(cuModuleLoadData(&module_, cubin.data()));
  check_driver(cuModuleGetFunction(&function_, module_, "pg_gpu_pipeline"));
  int blocks = 0;
  check_driver(
      cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function_, kernel::block_threads, 0));
  resident_blocks_ = blocks * multiprocessors;
}

Kernel::~Kernel() { cuModuleUnload(module_); }

unsigned Kernel::blocks_for(unsigned tiles) const {
  return std::min(resident_blocks_, (tiles + kernel::block_warps - 1) / kernel::block_warps);
}

void Kernel::launch(std::span<const kernel::u64> parameters, unsigned blocks,
                    cudaStream_t stream) const {
  void* argument = const_cast<kernel::u64*>(parameters.data());
  check_driver(cuLaunchKernel(function_, blocks, 1, 1, kernel::block_threads, 1, 1, 0, stream,
                              &argument, nullptr));
}

}  // namespace pg_gpu::cuda
