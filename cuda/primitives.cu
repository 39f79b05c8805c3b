#include "primitives.h"

#include <cmath>
#include <cub/device/device_radix_sort.cuh>

#include "check.h"

namespace pg_gpu::cuda {
namespace {

using device::Buffer;
using device::Lifetime;
using device::SortWord;
using kernel::u32;
using kernel::u64;

template <typename Step>
__global__ void for_each_row(const __grid_constant__ Step step, u32 rows) {
  const u32 row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) step(row);
}

template <typename Step>
void launch(const Step& step, u32 rows, cudaStream_t stream) {
  constexpr u32 threads = 256;
  if (rows == 0) return;
  for_each_row<<<(rows + threads - 1) / threads, threads, 0, stream>>>(step, rows);
  check(cudaGetLastError());
}

// Fetches one word of the key for each row of `order`, or else for every `stride`th row.
struct FetchKeys {
  const u64* words;
  u32* order;
  u32 stride;  // 0 if `order` is filled already.
  u64* keys;

  __device__ void operator()(u32 place) const {
    if (stride != 0) order[place] = place * stride;
    keys[place] = words[order[place]];
  }
};

// Collects the rows whose word is no greater than that of the row `*last`.
struct SelectUpTo {
  const u64* words;
  const u32* last;
  u32* selected;
  u32* count;

  __device__ void operator()(u32 row) const {
    if (words[row] <= words[*last]) selected[atomicAdd(count, 1)] = row;
  }
};

class Sorter {
 public:
  Sorter(device::Queue& queue, cudaStream_t stream) : queue_(queue), stream_(stream) {}

  Buffer sort(std::span<const SortWord> key, u32 rows, u32 wanted) {
    constexpr u32 fewest_to_select_from = 8192;
    Buffer order = row_numbers(rows);
    if (rows < fewest_to_select_from || wanted > rows / 64) return sorted(key, order, rows, 1);

    // For a top-N: N rows of a sample are no later than its Nth, so no row after that is wanted.
    // This sample's size makes it as large as what then remains to be sorted.
    const auto sample_rows = static_cast<u32>(std::sqrt(static_cast<double>(rows) * wanted));
    const Buffer sample =
        sorted(key.first(1), row_numbers(sample_rows), sample_rows, rows / sample_rows);
    const Buffer counter = row_numbers(1);
    queue_.clear(counter.data(), sizeof(u32));
    launch(SelectUpTo{key[0].values, sample.data<u32>() + wanted - 1, order.data<u32>(),
                      counter.data<u32>()},
           rows, stream_);
    u32 selected = 0;
    queue_.download(&selected, counter.data(), sizeof(selected));
    queue_.wait();
    return sorted(key, order, selected, 0);
  }

 private:
  Buffer row_numbers(u32 rows) { return queue_.allocate(rows * sizeof(u32), Lifetime::work); }

  // Radix sorts are stable, so sorting by each word, last to first, sorts by all.
  Buffer sorted(std::span<const SortWord> key, const Buffer& order, u32 rows, u32 stride) {
    const Buffer other_order = row_numbers(rows);
    const Buffer key_room = queue_.allocate(std::size_t{2} * rows * sizeof(u64), Lifetime::work);
    cub::DoubleBuffer<u32> orders(order.data<u32>(), other_order.data<u32>());
    cub::DoubleBuffer<u64> keys(key_room.data<u64>(), key_room.data<u64>() + rows);
    for (auto word = key.rbegin(); word != key.rend(); ++word, stride = 0) {
      launch(FetchKeys{word->values, orders.Current(), stride, keys.Current()}, rows, stream_);
      std::size_t bytes = 0;
      const auto sort_pairs = [&](void* scratch) {
        check(cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, orders, rows, 0, word->bits,
                                              stream_));
      };
      sort_pairs(nullptr);
      sort_pairs(queue_.allocate(bytes, Lifetime::work).data());
    }
    return orders.selector == 0 ? order : other_order;
  }

  device::Queue& queue_;
  cudaStream_t stream_;
};

}  // namespace

void launch_row_step(const device::RowStep& step, std::uint32_t rows, cudaStream_t stream) {
  std::visit([&](const auto& each) { launch(each, rows, stream); }, step);
}

Buffer sort_rows(device::Queue& queue, cudaStream_t stream, std::span<const SortWord> key,
                 std::uint32_t rows, std::uint32_t wanted) {
  return Sorter(queue, stream).sort(key, rows, wanted);
}

}  // namespace pg_gpu::cuda
