#include <algorithm>
#include <bit>

#include "device/failure.h"
#include "interpreter.h"

namespace pg_gpu::cuda {
namespace {

using kernel::u32;
using kernel::u64;

// For all of a block's warps.
constexpr std::size_t register_bytes =
    kernel::block_warps * InterpreterLayout::vector_rows * sizeof(u64);
constexpr std::size_t queue_bytes =
    kernel::block_warps * InterpreterLayout::queue_rows * sizeof(u32);

}  // namespace

InterpreterLayout InterpreterLayout::of(const kernel::Launch& launch,
                                        const kernel::Bytecode& bytecode, const cudaDeviceProp& gpu,
                                        std::size_t most_spilled_bytes) {
  InterpreterLayout layout;
  if (bytecode.total_words != 0) {
    layout.local_groups = std::min<u64>(kernel::local_groups(bytecode.total_words),
                                        std::bit_ceil(launch.capacity) * kernel::warp_lanes);
  }
  const std::size_t fixed_bytes =
      queue_bytes + layout.local_groups * (bytecode.total_words * sizeof(u64) + sizeof(u32));
  u32 blocks = blocks_on_a_processor;
  std::size_t room = gpu.sharedMemPerMultiprocessor / blocks - gpu.reservedSharedMemPerBlock;
  if (fixed_bytes + register_bytes > room) {
    blocks = 1;
    room = gpu.sharedMemPerBlockOptin;
  }
  if (fixed_bytes > room) throw device::unrepresentable("too many aggregates for one kernel");

  layout.shared_registers =
      std::min<std::size_t>(bytecode.registers - 1, (room - fixed_bytes) / register_bytes);
  layout.spilled_registers = bytecode.registers - 1 - layout.shared_registers;
  layout.shared_bytes = fixed_bytes + layout.shared_registers * register_bytes;
  // One wave of blocks, as for a compiled kernel.
  layout.blocks =
      std::min(blocks * gpu.multiProcessorCount, (launch.tiles - 1) / kernel::block_warps + 1);
  if (layout.spilled_bytes() > most_spilled_bytes) {
    layout.blocks =
        std::max<std::size_t>(most_spilled_bytes / (layout.spilled_registers * register_bytes), 1);
  }
  return layout;
}

std::size_t InterpreterLayout::spilled_bytes() const {
  return register_bytes * spilled_registers * blocks;
}

}  // namespace pg_gpu::cuda
