#pragma once

#include <cuda_runtime_api.h>

#include "kernels/bytecode.h"
#include "kernels/shape.h"

namespace pg_gpu::cuda {

// How one launch of the interpreter lies on the GPU. A block's shared memory has its totals, the
// first registers of each warp, and the warps' queues. Further registers lie in global memory.
struct InterpreterLayout {
  static constexpr kernel::u32 lane_rows = 4;
  static constexpr kernel::u32 vector_rows = lane_rows * kernel::warp_lanes;
  static constexpr kernel::u32 queue_rows = 2 * vector_rows;
  static constexpr kernel::u32 blocks_on_a_processor = 2;

  kernel::u32 blocks = 0;
  kernel::u32 shared_bytes = 0;
  kernel::u32 local_groups = 0;
  kernel::u32 shared_registers = 0;  // After the accumulator.
  kernel::u32 spilled_registers = 0;
  kernel::u64* spilled = nullptr;

  // Throws RunFailure if the totals do not fit. It has fewer blocks than the GPU has room for, if
  // they would spill more than `most_spilled_bytes`.
  static InterpreterLayout of(const kernel::Launch& launch, const kernel::Bytecode& bytecode,
                              const cudaDeviceProp& gpu, std::size_t most_spilled_bytes);
  std::size_t spilled_bytes() const;
};

// Once, before any launch.
void prepare_interpreter(const cudaDeviceProp& gpu);

void launch_interpreter(const kernel::Launch& launch, const kernel::Bytecode& bytecode,
                        const InterpreterLayout& layout, cudaStream_t stream);

}  // namespace pg_gpu::cuda
