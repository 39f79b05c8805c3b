#pragma once

#include "kernels/intrinsics.h"

namespace pg_gpu::kernel {

// What one thread keeps while it runs a pipeline.
template <int counters>
struct Worker {
  Status* status;
  u32 faults = 0;
  u32 steps = 0;
  u64 row_counts[counters + 1] = {};

  KERNEL_CODE bool should_stop() {
    if ((load_shared(&status->cancelled) | load_shared(&status->faults)) != 0) faults |= stopped;
    return faults != 0;
  }

  // For loops over matches, which may run for hours on a single row.
  KERNEL_CODE bool should_stop_matching() { return ++steps % 1024 == 0 && should_stop(); }

  KERNEL_CODE void report_faults() const {
    if ((faults & ~load_shared(&status->faults)) != 0) atomic_or(&status->faults, faults);
  }
};

// The chunk that holds a tile.
template <typename Chunk>
KERNEL_CODE u32 chunk_of(const Launch& launch, u32 tile) {
  const auto* chunks = static_cast<const Chunk*>(launch.chunks);
  u32 first = 0;
  for (u32 count = launch.chunk_count; count > 1;) {
    const u32 half = count / 2;
    if (chunks[first + half].header.first_tile <= tile) first += half;
    count -= half;
  }
  return first;
}

}  // namespace pg_gpu::kernel
