#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <semaphore>
#include <type_traits>

#include "device/memory.h"
#include "protocol/messages.h"

namespace pg_gpu::cuda {

using Stream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, decltype(&cudaStreamDestroy)>;

Stream make_stream();

// One GPU and its memory, which all queues share.
class Gpu {
 public:
  Gpu(int ordinal, const protocol::EngineSettings& settings);

  // Each thread calls this before it uses CUDA.
  void select() const;

  const cudaDeviceProp& properties() const { return properties_; }
  device::Budgets& budgets() { return budgets_; }

  // The memory can be used in the order of `stream`, and is freed in the order of `last_user`.
  device::Buffer allocate(std::size_t bytes, device::MemoryBudget& budget, cudaStream_t stream,
                          cudaStream_t last_user);
  // Pinned, and at the same address for kernels.
  // Cleared. Null if a few are in use already, or there is no room.
  std::shared_ptr<const device::Buffer> take_arena_block(cudaStream_t stream);
  device::Buffer allocate_on_host(std::size_t bytes);

  // Never has a kernel to wait behind.
  cudaStream_t side_stream() const { return side_stream_.get(); }

 private:
  int ordinal_;
  device::Budgets budgets_;
  Stream side_stream_;
  std::counting_semaphore<> arena_blocks_{8};
  cudaDeviceProp properties_{};
};

}  // namespace pg_gpu::cuda
