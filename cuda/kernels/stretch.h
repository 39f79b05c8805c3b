#pragma once

#include "kernels/sinks.h"
#include "kernels/worker.h"

namespace pg_gpu::kernel {

// The tiles of one warp. A GPU does not share itself out among kernels, so a long one pauses about
// every millisecond. Any kernel of the same pipeline with as many blocks can go on from there.
class Stretch {
 public:
  KERNEL_CODE explicit Stretch(const Launch& launch)
      : tile(launch.resumes != 0 ? launch.next_tiles[warp()] : launch.tiles * warp() / warps()),
        end_(launch.tiles * (warp() + 1) / warps()) {
    pause_at_ = clock64() + cycles_between_pauses;
  }

  u32 tile;

  KERNEL_CODE bool goes_on() const { return tile < end_; }

  KERNEL_CODE void advance(const Launch& launch) {
    if (++tile < end_ && __any_sync(all_lanes, clock64() > pause_at_)) {
      launch.status->paused = 1;
      end_ = tile;
    }
  }

  template <typename Worker>
  KERNEL_CODE bool ends_on_faults(Worker& worker) {
    if (tile % tiles_between_polls == 0) worker.should_stop();
    if (!__any_sync(all_lanes, worker.faults != 0)) return false;
    worker.report_faults();
    end_ = tile;
    return true;
  }

  KERNEL_CODE void note_end(const Launch& launch) const {
    __syncwarp();
    if (lane() == 0) launch.next_tiles[warp()] = tile;
  }

  static KERNEL_CODE u64 warp() { return blockIdx.x * block_warps + threadIdx.x / warp_lanes; }

 private:
  // All threads that poll read one address, which is slow if they do it for every tile.
  static constexpr u32 tiles_between_polls = 16;
  static constexpr i64 cycles_between_pauses = 1 << 21;

  static KERNEL_CODE u64 warps() { return u64{gridDim.x} * block_warps; }

  u32 end_;
  i64 pause_at_;
};

}  // namespace pg_gpu::kernel
