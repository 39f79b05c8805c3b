#pragma once

// Runs a generated pipeline on one thread of the host device. A tile is first prefiltered, in a
// loop with no branch that the compiler can vectorise; only the rows that remain are consumed.

#include "kernels/host/sinks.h"
#include "kernels/packed_codes.h"
#include "kernels/worker.h"

namespace pg_gpu::kernel {

// The codes that a thread prefilters at once.
template <typename Code>
class Tile {
 public:
  Tile(const Codes& codes, u32 first_row)
      : codes_(at_address<const Code>(codes.address) + first_row) {}

  Code operator[](u32 index) const { return codes_[index]; }

 private:
  const Code* codes_;
};

template <typename Code>
class PackedTile {
 public:
  PackedTile(const Codes& codes, u32 first_row) {
    for (u32 i = 0; i < tile_rows; ++i) codes_[i] = packed_code<Code>(codes, first_row + i);
  }

  Code operator[](u32 index) const { return codes_[index]; }

 private:
  Code codes_[tile_rows];
};

// Fills `selected` with the rows of one tile that pass the prefilter, and returns how many do.
template <typename Pipeline>
u32 prefilter_tile(const u64* arguments, Worker<Pipeline::counters>& worker,
                   const typename Pipeline::Chunk& chunk, u32 first, u32* selected) {
  u8 alive[tile_rows];
  const u32 rows = chunk.header.rows - first;
  for (u32 i = 0; i < tile_rows; ++i) alive[i] = i < rows ? 1 : 0;
  if (const u8* visible = chunk.header.visible) {
    for (u32 i = 0; i < tile_rows; ++i) alive[i] &= visible[(first + i) / 8] >> i % 8;
  }
  const typename Pipeline::Prefiltered codes(chunk, first);
  for (u32 i = 0; i < tile_rows; ++i) {
    alive[i] = Pipeline::prefilter(arguments, worker, chunk, codes, i, first + i, alive[i] != 0);
  }
  u32 count = 0;
  for (u32 start = 0; start < tile_rows; start += sizeof(u64)) {
    u64 any = 0;
    __builtin_memcpy(&any, alive + start, sizeof(any));
    if (any == 0) continue;
    for (u32 i = start; i < start + sizeof(u64); ++i) {
      selected[count] = first + i;
      count += alive[i];
    }
  }
  return count;
}

// Threads take `share` tiles at a time from `next_tile`.
template <typename Pipeline>
void run(const Parameters<Pipeline::arguments>& shared, u64* next_tile, u32 share) {
  using Chunk = typename Pipeline::Chunk;
  // Copies, which the compiler knows that no store changes.
  const Parameters<Pipeline::arguments> parameters = shared;
  const Launch& launch = parameters.launch;
  const u64* arguments = parameters.argument;
  Worker<Pipeline::counters> worker{launch.status};
  typename Pipeline::Sink sink(shared.launch, shared.argument);

  while (!worker.should_stop()) {
    u64 tile = atomic_add(next_tile, share);
    if (tile >= launch.tiles) break;
    const u64 end = tile + share < launch.tiles ? tile + share : launch.tiles;
    for (u32 index = chunk_of(launch, sizeof(Chunk), tile); tile < end && worker.faults == 0;
         ++index) {
      const Chunk chunk = static_cast<const Chunk*>(launch.chunks)[index];
      for (u32 first = (tile - chunk.header.first_tile) * tile_rows;
           tile < end && first < chunk.header.rows && worker.faults == 0;
           ++tile, first += tile_rows) {
        u32 selected[tile_rows];
        const u32 count = prefilter_tile<Pipeline>(arguments, worker, chunk, first, selected);
        for (u32 i = 0; i < count; ++i) {
#ifdef KERNEL_MIMICS_GPU
          const u32 row = selected[count - 1 - i];
#else
          const u32 row = selected[i];
#endif
          Pipeline::consume(arguments, worker, sink, chunk, Pipeline::fetch(chunk, row), row);
        }
      }
    }
  }
  sink.finish();
  worker.report_faults();
  for (int i = 0; i < Pipeline::counters; ++i) {
    atomic_add(launch.row_counts + i, worker.row_counts[i]);
  }
}

}  // namespace pg_gpu::kernel

#define KERNEL_ENTRY(Pipeline)                                                        \
  extern "C" __attribute__((flatten)) void pg_gpu_pipeline(                           \
      const Parameters<Pipeline::arguments>* parameters, u64* next_tile, u32 share) { \
    run<Pipeline>(*parameters, next_tile, share);                                     \
  }
