#include "combination.h"

#include "check.h"
#include "solver/cost_type.h"

namespace pg_gpu::cuda {
namespace {

using kernel::Combination;
using kernel::u32;

constexpr u32 block_threads = 256;
constexpr u32 block_outer_entries = 32;

// A thread has one inner entry, so that a warp reads and writes neighbours, and goes through its
// block's outer entries.
template <typename Cost, u32 inputs>
__global__ void __launch_bounds__(block_threads)
    combine(const __grid_constant__ Combination step, u32 inner_blocks) {
  // So that each thread has enough loads in flight, and enough registers.
  constexpr u32 entries_at_once = inputs * sizeof(Cost) <= 12 ? 8 : 4;
  __shared__ u32 outer_places[block_outer_entries][inputs + 1];
  const u32 first_outer = blockIdx.x / inner_blocks * block_outer_entries;
  const u32 count = min(block_outer_entries, step.outer_entries - first_outer);
  if (threadIdx.x < block_outer_entries) {
    u32 places[inputs];
    outer_places[threadIdx.x][inputs] = step.locate<inputs>(
        first_outer + min(threadIdx.x, count - 1), step.inner_dimensions, step.dimensions, places);
    for (u32 i = 0; i < inputs; ++i) outer_places[threadIdx.x][i] = places[i];
  }
  __syncthreads();
  const u32 inner = blockIdx.x % inner_blocks * block_threads + threadIdx.x;
  if (inner >= step.inner_entries) return;
  u32 inner_places[inputs];
  step.locate<inputs>(inner, 0, step.inner_dimensions, inner_places);

  for (u32 outer = 0; outer < count; outer += entries_at_once) {
    u32 places[entries_at_once][inputs];
    Cost least[entries_at_once];
    for (u32 j = 0; j < entries_at_once; ++j) {
      least[j] = kernel::forbidden<Cost>;
      for (u32 i = 0; i < inputs; ++i) places[j][i] = inner_places[i] + outer_places[outer + j][i];
    }
    const Cost* slices[inputs];
    for (u32 i = 0; i < inputs; ++i) slices[i] = static_cast<const Cost*>(step.input[i]);
#pragma unroll 1
    for (u32 value = 0; value < step.values; ++value) {
      for (u32 j = 0; j < entries_at_once; ++j) {
        Cost sum = 0;
        for (u32 i = 0; i < inputs; ++i) sum += slices[i][places[j][i]];
        least[j] = sum < least[j] ? sum : least[j];
      }
      for (u32 i = 0; i < inputs; ++i) slices[i] += step.value_stride[i];
    }
    for (u32 j = 0; j < entries_at_once; ++j) {
      static_cast<Cost*>(step.output)[inner + outer_places[outer + j][inputs]] = least[j];
    }
  }
}

// With the number of inputs as a constant, so that the loops over them are unrolled.
template <typename Cost, u32 inputs = 1>
void launch(const Combination& step, cudaStream_t stream) {
  if constexpr (inputs < Combination::most_inputs) {
    if (step.inputs > inputs) return launch<Cost, inputs + 1>(step, stream);
  }
  const u32 inner_blocks = (step.inner_entries - 1) / block_threads + 1;
  const u32 outer_blocks = (step.outer_entries - 1) / block_outer_entries + 1;
  combine<Cost, inputs>
      <<<inner_blocks * outer_blocks, block_threads, 0, stream>>>(step, inner_blocks);
}

}  // namespace

void launch_combination(const Combination& step, solver::CostType type, cudaStream_t stream) {
  with_cost_type(type, [&](auto zero) { launch<decltype(zero)>(step, stream); });
  check(cudaGetLastError());
}

}  // namespace pg_gpu::cuda
