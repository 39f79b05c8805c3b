#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "device/memory.h"
#include "gpu.h"

namespace pg_gpu::cuda {

// A run makes hundreds of small buffers, and CUDA takes longer to allocate, clear and free one than
// a kernel takes to fill it. So a queue cuts them from one block, which it clears and starts anew
// whenever none of them is left.
class Arena {
 public:
  // It is empty if the GPU has no block to spare.
  Arena(Gpu& gpu, cudaStream_t stream) : stream_(stream), block_(gpu.take_arena_block(stream)) {}

  // Cleared, and for use on that stream only. Nothing if it is large, or there is no room.
  std::optional<device::Buffer> allocate(std::size_t bytes, device::MemoryBudget& budget);

 private:
  cudaStream_t stream_;
  std::shared_ptr<const device::Buffer> block_;  // Each buffer has a share.
  std::size_t used_ = 0;
};

}  // namespace pg_gpu::cuda
