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

KERNEL_CODE const ChunkHeader& chunk_at(const Launch& launch, u32 chunk_bytes, u32 index) {
  return *at_address<const ChunkHeader>(reinterpret_cast<u64>(launch.chunks) +
                                        u64{index} * chunk_bytes);
}

KERNEL_CODE const Codes& part_of(const ChunkHeader& chunk, u32 index) {
  return reinterpret_cast<const Codes*>(&chunk + 1)[index];
}

// The chunk that holds a tile.
KERNEL_CODE u32 chunk_of(const Launch& launch, u32 chunk_bytes, u32 tile) {
  u32 first = 0;
  for (u32 count = launch.chunk_count; count > 1;) {
    const u32 half = count / 2;
    if (chunk_at(launch, chunk_bytes, first + half).first_tile <= tile) first += half;
    count -= half;
  }
  return first;
}

}  // namespace pg_gpu::kernel
