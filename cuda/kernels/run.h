#pragma once

// Runs a generated pipeline on a GPU. Each warp takes a stretch of tiles. It prefilters a tile with
// wide loads and no branches, and queues the rows that remain; so that whatever the prefilter lets
// through, the costly rest of the pipeline runs on full warps, and fetches its columns for those
// rows alone.

#include "kernels/packed_codes.h"
#include "kernels/sinks.h"
#include "kernels/stretch.h"

namespace pg_gpu::kernel {

constexpr u32 lane_rows = tile_rows / warp_lanes;

// The codes that a thread prefilters at once, in registers. They are the first to leave the caches,
// which so keep the tables.
template <typename Code>
class Tile {
 public:
  KERNEL_CODE Tile(const Codes& codes, u32 first_row) {
    const Code* source = at_address<const Code>(codes.address) + first_row;
    if constexpr (sizeof(Code) == 1) {
      const uint2 loaded = __ldcs(reinterpret_cast<const uint2*>(source));
      words_[0] = loaded.x;
      words_[1] = loaded.y;
    } else {
#pragma unroll
      for (u32 i = 0; i < word_count; i += 4) {
        const uint4 loaded = __ldcs(reinterpret_cast<const uint4*>(source) + i / 4);
        words_[i] = loaded.x;
        words_[i + 1] = loaded.y;
        words_[i + 2] = loaded.z;
        words_[i + 3] = loaded.w;
      }
    }
  }

  KERNEL_CODE Code operator[](u32 index) const {
    const u32 byte = index * sizeof(Code);
    Code code = static_cast<Code>(words_[byte / 4] >> byte % 4 * 8);
    if constexpr (sizeof(Code) > 4) {
#pragma unroll
      for (u32 i = 1; i < sizeof(Code) / 4; ++i) code |= Code{words_[byte / 4 + i]} << i * 32;
    }
    return code;
  }

 private:
  static constexpr u32 word_count = lane_rows * sizeof(Code) / 4;

  u32 words_[word_count];
};

// A thread's eight codes are as many bytes as each has bits. Registers cannot be indexed, so all of
// them are shifted along for each code.
template <typename Code>
class PackedTile {
 public:
  KERNEL_CODE PackedTile(const Codes& codes, u32 first_row) {
    static_assert(lane_rows == 8);
    if constexpr (sizeof(Code) > sizeof(u32)) {
#pragma unroll
      for (u32 i = 0; i < lane_rows; ++i) codes_[i] = packed_code<Code>(codes, first_row + i);
    } else {
      constexpr u32 word_count = lane_rows * sizeof(Code) / 4;
      const u64 start = u64{first_row / lane_rows} * codes.bits;
      const u32* source = at_address<const u32>(codes.address) + start / 4;
      const u32 skipped = start % 4;
      u32 words[word_count + 1];
#pragma unroll
      for (u32 i = 0; i <= word_count; ++i)
        words[i] = 4 * i < skipped + codes.bits ? __ldcs(source + i) : 0;
#pragma unroll
      for (u32 i = 0; i < lane_rows; ++i) {
        const u32 shift = i == 0 ? 8 * skipped : codes.bits;
#pragma unroll
        for (u32 w = 0; w < word_count; ++w)
          words[w] = __funnelshift_rc(words[w], words[w + 1], shift);
        codes_[i] = words[0] & ~0U >> (32 - codes.bits);
      }
    }
  }

  KERNEL_CODE Code operator[](u32 index) const { return codes_[index]; }

 private:
  Code codes_[lane_rows];
};

// A bit for each of this lane's rows that passes the prefilter.
template <typename Pipeline>
KERNEL_CODE u32 prefilter_rows(const u64* arguments, Worker<Pipeline::counters>& worker,
                               const typename Pipeline::Chunk& chunk, u32 first) {
  if (first >= chunk.header.rows) return 0;
  const typename Pipeline::Prefiltered codes(chunk, first);
  u32 visible = (1U << min(chunk.header.rows - first, lane_rows)) - 1;
  if (chunk.header.visible != nullptr) visible &= load(chunk.header.visible + first / 8);
  u32 passed = 0;
#pragma unroll
  for (u32 i = 0; i < lane_rows; ++i) {
    const bool alive = (visible >> i & 1) != 0;
    if (Pipeline::prefilter(arguments, worker, chunk, codes, i, first + i, alive))
      passed |= 1U << i;
  }
  return passed;
}

// Appends all lanes' rows to the warp's queue, in order, and returns how many.
KERNEL_CODE u32 enqueue(u32* queue, u32 first, u32 passed) {
  if (!__any_sync(all_lanes, passed != 0)) return 0;
  const u32 count = __popc(passed);
  u32 end = count;
#pragma unroll
  for (u32 distance = 1; distance < warp_lanes; distance *= 2) {
    const u32 before = __shfl_up_sync(all_lanes, end, distance);
    if (lane() >= distance) end += before;
  }
  u32* place = queue + end - count;
#pragma unroll
  for (u32 i = 0; i < lane_rows; ++i) {
    if ((passed >> i & 1) != 0) *place++ = first + i;
  }
  __syncwarp();
  return __shfl_sync(all_lanes, end, warp_lanes - 1);
}

// Each lane fetches several rows before it consumes one, to have more loads in flight.
template <typename Pipeline>
KERNEL_CODE void consume_rows(const u64* arguments, Worker<Pipeline::counters>& worker,
                              typename Pipeline::Sink& sink, const typename Pipeline::Chunk& chunk,
                              const u32* queue, u32 count) {
  u32 rows[Pipeline::fetches];
  typename Pipeline::Fetched fetched[Pipeline::fetches];
#pragma unroll
  for (u32 i = 0; i < Pipeline::fetches; ++i) {
    rows[i] = queue[min(i * warp_lanes + lane(), count - 1)];
    fetched[i] = Pipeline::fetch(chunk, rows[i]);
  }
  // Copies of a body that is not tiny gain little, and take long to compile. So rows move up
  // instead.
#pragma unroll Pipeline::copies
  for (u32 i = 0; i < Pipeline::fetches; ++i) {
    if (i * warp_lanes + lane() < count && worker.faults == 0) {
      Pipeline::consume(arguments, worker, sink, chunk, fetched[0], rows[0]);
    }
    __syncwarp();
    worker.faults |= sink.settle();
#pragma unroll
    for (u32 next = 1; next < Pipeline::fetches; ++next) {
      rows[next - 1] = rows[next];
      fetched[next - 1] = fetched[next];
    }
  }
}

template <typename Pipeline>
KERNEL_CODE void run(const Parameters<Pipeline::arguments>& parameters) {
  using Chunk = typename Pipeline::Chunk;
  constexpr u32 round_rows = warp_lanes * Pipeline::fetches;
  __shared__ u32 queues[block_warps][tile_rows + round_rows];
  u32* queue = queues[threadIdx.x / warp_lanes];
  const Launch& launch = parameters.launch;
  const u64* arguments = parameters.argument;
  Worker<Pipeline::counters> worker{launch.status};
  typename Pipeline::Sink sink(launch, arguments);

  Stretch stretch(launch);
  for (u32 index = chunk_of(launch, sizeof(Chunk), stretch.tile); stretch.goes_on(); ++index) {
    const Chunk chunk = static_cast<const Chunk*>(launch.chunks)[index];
    u32 first = (stretch.tile - chunk.header.first_tile) * tile_rows;
    u32 queued = 0;
    for (bool last = false; !last; first += tile_rows) {
      const u32 lane_first = first + lane() * lane_rows;
      const u32 passed = prefilter_rows<Pipeline>(arguments, worker, chunk, lane_first);
      queued += enqueue(queue + queued, lane_first, passed);
      stretch.advance(launch);
      last = !stretch.goes_on() || first + tile_rows >= chunk.header.rows;
      while (queued >= (last ? 1 : round_rows)) {
        const u32 count = min(queued, round_rows);
        queued -= count;
        consume_rows<Pipeline>(arguments, worker, sink, chunk, queue + queued, count);
      }
      if (stretch.ends_on_faults(worker)) last = true;
    }
  }
  stretch.note_end(launch);
  sink.finish();
#pragma unroll
  for (int i = 0; i < Pipeline::counters; ++i) {
    const u64 count = merged_over_warp(Merge::add, worker.row_counts[i]);
    if (lane() == 0) merge_atomically(Merge::add, launch.row_counts + i, count);
  }
}

}  // namespace pg_gpu::kernel

#define KERNEL_ENTRY(Pipeline)                                                              \
  extern "C" __global__ void __launch_bounds__(block_threads)                               \
      pg_gpu_pipeline(const __grid_constant__ Parameters<Pipeline::arguments> parameters) { \
    run<Pipeline>(parameters);                                                              \
  }
