#pragma once

// Of every block that runs a pipeline, compiled or interpreted.

#include "kernels/abi.h"

namespace pg_gpu::kernel {

constexpr u32 warp_lanes = 32;
constexpr u32 block_threads = 256;
constexpr u32 block_warps = block_threads / warp_lanes;

}  // namespace pg_gpu::kernel
