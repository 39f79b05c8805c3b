#pragma once

// The kernels that are compiled with the engine, but for the solver's.

#include <cuda_runtime_api.h>

#include "device/device.h"

namespace pg_gpu::cuda {

void launch_row_step(const device::RowStep& step, std::uint32_t rows, cudaStream_t stream);

void launch_code_copies(std::span<const kernel::CodeCopy> copies, cudaStream_t stream);

// Copies to pinned memory, all in one launch: a transfer of its own takes some microseconds each.
struct SmallCopies {
  static constexpr std::uint32_t most = 32;
  static constexpr std::size_t most_bytes = std::size_t{64} << 10;

  struct Copy {
    std::byte* target;
    const std::byte* source;
    std::uint32_t bytes;
  };

  Copy copies[most];
  std::uint32_t count;
  // Is copied too. If `resets_status`, it then starts anew, unless its kernel is to go on.
  kernel::Status* status;
  kernel::Status* status_target;
  bool resets_status;
};

void launch_copies(const SmallCopies& copies, cudaStream_t stream);

// As Queue::sort; `stream` is the queue's.
device::Buffer sort_rows(device::Queue& queue, cudaStream_t stream,
                         std::span<const device::SortWord> key, std::uint32_t rows,
                         std::uint32_t wanted);

}  // namespace pg_gpu::cuda
