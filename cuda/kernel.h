#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <span>
#include <string>

#include "device/device.h"

namespace pg_gpu::cuda {

class Kernel final : public device::Kernel {
 public:
  Kernel(const std::string& cubin, int multiprocessors);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel() override;

  // One wave, since each block pays for setting up its sink and for emptying it.
  unsigned blocks_for(unsigned tiles) const;
  void launch(std::span<const kernel::u64> parameters, unsigned blocks, cudaStream_t stream) const;

 private:
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
  unsigned resident_blocks_ = 0;
};

}  // namespace pg_gpu::cuda
