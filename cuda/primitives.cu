#include "primitives.h"

#include <cmath>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <vector>

#include "check.h"
#include "kernels/row_steps/distance_bounds.h"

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

constexpr u32 vector_lanes = 32;
constexpr u32 vectors_of_a_block = 8;
constexpr u32 vector_threads = vector_lanes * vectors_of_a_block;

// A warp for each vector. All its lanes take the same branches up to the last. It gains more from
// registers for its loads than from more blocks at a time.
template <bool is_euclidean>
__global__ void __launch_bounds__(vector_threads, 1)
    bound_distances(const __grid_constant__ kernel::BoundDistances step, u32 rows) {
  const u32 row = blockIdx.x * vectors_of_a_block + threadIdx.x / vector_lanes;
  const u32 lane = threadIdx.x % vector_lanes;
  if (row >= rows) return;
  const kernel::Text vector = kernel::text_at(kernel::load(step.vectors + row));
  kernel::VectorSums<float> sums;
  if (kernel::has_dimensions(vector, step.dimensions))
    sums = kernel::sums_of_lane<is_euclidean, vector_lanes>(step, vector, lane);
  for (u32 distance = vector_lanes / 2; distance > 0; distance /= 2) {
    sums.squares += __shfl_xor_sync(~0U, sums.squares, distance);
    if constexpr (!is_euclidean) sums.products += __shfl_xor_sync(~0U, sums.products, distance);
  }
  if (lane == 0) kernel::write_bounds(step, row, vector, sums);
}

void launch(const kernel::BoundDistances& step, u32 rows, cudaStream_t stream) {
  if (rows == 0) return;
  const u32 blocks = (rows + vectors_of_a_block - 1) / vectors_of_a_block;
  if (step.metric == kernel::BoundDistances::Metric::euclidean) {
    bound_distances<true><<<blocks, vector_threads, 0, stream>>>(step, rows);
  } else {
    bound_distances<false><<<blocks, vector_threads, 0, stream>>>(step, rows);
  }
  check(cudaGetLastError());
}

struct CopyTextsByWarps {
  static constexpr u32 lanes = 32;

  kernel::CopyTexts step;

  __device__ void operator()(u32 thread) const {
    const u32 row = thread / lanes;
    const u64 code = step.codes[row];
    __syncwarp();  // The copy's code may take its place.
    if (code == 0) return;
    const kernel::Text text = kernel::text_at(code - 1);
    // A text lies just after its length, unless it is a slice.
    if (code >> kernel::address_bits != 0 || text.length < lanes) {
      if (thread % lanes == 0) step(row);
      return;
    }
    const kernel::Text pooled{kernel::at_address<const kernel::u8>(code - 1),
                              kernel::pooled_bytes(text)};
    kernel::u8* target = step.pool + step.offsets[row];
#pragma unroll 4
    for (u32 i = thread % lanes; i < pooled.length; i += lanes) target[i] = pooled[i];
    if (step.copies != nullptr && thread % lanes == 0)
      step.copies[row] = reinterpret_cast<u64>(target) + 1;
  }
};

// A thread takes a tenth of a microsecond for each byte, which only many rows can hide.
void launch(const kernel::CopyTexts& step, u32 rows, cudaStream_t stream) {
  constexpr u32 few_rows = 1 << 16;
  if (rows > few_rows) return launch<kernel::CopyTexts>(step, rows, stream);
  launch(CopyTextsByWarps{step}, rows * CopyTextsByWarps::lanes, stream);
}

// A block for each copy, and one for the status.
__global__ void copy_all(const __grid_constant__ SmallCopies all) {
  if (blockIdx.x == all.count) {
    if (threadIdx.x != 0) return;
    const kernel::Status status = *all.status;
    *all.status_target = status;
    all.status->paused = 0;
    if (all.resets_status && (status.paused == 0 || status.faults != 0)) {
      all.status->faults = 0;
      all.status->produced = 0;
    }
    return;
  }
  const auto [target, source, bytes] = all.copies[blockIdx.x];
  const bool is_aligned =
      (reinterpret_cast<u64>(target) | reinterpret_cast<u64>(source)) % sizeof(uint4) == 0;
  const u32 vectors = is_aligned ? bytes / sizeof(uint4) : 0;
  for (u32 i = threadIdx.x; i < vectors; i += blockDim.x) {
    reinterpret_cast<uint4*>(target)[i] = reinterpret_cast<const uint4*>(source)[i];
  }
  for (u32 i = vectors * sizeof(uint4) + threadIdx.x; i < bytes; i += blockDim.x) {
    target[i] = source[i];
  }
}

// As many as fit a kernel's arguments, which need no transfer of their own.
struct CodeCopies {
  static constexpr std::size_t most = 80;
  kernel::CodeCopy copies[most];
};

__global__ void copy_codes(const __grid_constant__ CodeCopies all) {
  all.copies[blockIdx.y](blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x);
}

// Rows that tie keep their order.
__device__ bool comes_before(const u64* const* words, u32 first_word, u32 word_count, u32 row,
                             u32 other) {
  for (u32 i = first_word; i < word_count; ++i) {
    if (words[i][row] != words[i][other]) return words[i][row] < words[i][other];
  }
  return row < other;
}

// As many of a key's words as are worth a place among a kernel's arguments.
struct LeadingWords {
  static constexpr u32 most = 64;

  const u64* words[most];
  u32 count;

  explicit LeadingWords(std::span<const SortWord> key)
      : words(), count(std::min<u32>(key.size(), most)) {
    for (u32 i = 0; i < count; ++i) words[i] = key[i].values;
  }
};

// Sorts few rows in one launch: a warp for each row counts the rows that come before it.
struct PlaceByCounting {
  static constexpr u32 lanes = 32;
  static constexpr u32 most_rows = 10'000;

  LeadingWords key;
  u32 rows;
  const u32* chosen;  // The rows' numbers if `stride` is 0; else it takes every `stride`th.
  u32 stride;
  u32* order;

  __device__ u32 row_at(u32 place) const { return stride != 0 ? place * stride : chosen[place]; }

  __device__ void operator()(u32 thread) const {
    const u32 own = row_at(thread / lanes);
    const u64 leading = key.words[0][own];
    u32 before = 0;
#pragma unroll 4
    for (u32 place = thread % lanes; place < rows; place += lanes) {
      const u32 other = row_at(place);
      const u64 word = key.words[0][other];
      const bool ties = word == leading && other != own;
      before +=
          word < leading || (ties && comes_before(key.words, 1, key.count, other, own)) ? 1 : 0;
    }
    for (u32 distance = lanes / 2; distance > 0; distance /= 2) {
      before += __shfl_xor_sync(~0U, before, distance);
    }
    if (thread % lanes == 0) order[before] = own;
  }
};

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

struct NumberRows {
  u32* order;
  u32 stride;

  __device__ void operator()(u32 place) const { order[place] = place * stride; }
};

// Collects the rows that do not come after the row `*last`. If the key has further words, it takes
// all that tie with it.
struct SelectUpTo {
  LeadingWords key;
  bool is_whole_key;
  const u32* last;
  u32* selected;
  u32* count;

  __device__ void operator()(u32 row) const {
    u32 word = 0;
    while (word < key.count && key.words[word][row] == key.words[word][*last]) ++word;
    if (word < key.count ? key.words[word][row] < key.words[word][*last]
                         : !is_whole_key || row <= *last) {
      selected[atomicAdd(count, 1)] = row;
    }
  }
};

struct ComesBefore {
  const u64* const* words;
  u32 word_count;

  __device__ bool operator()(u32 row, u32 other) const {
    return comes_before(words, 0, word_count, row, other);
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
    const LeadingWords leading(key);
    const Buffer sample =
        sorted(key.first(leading.count), row_numbers(sample_rows), sample_rows, rows / sample_rows);
    const Buffer counter = row_numbers(1);
    queue_.clear(counter.data(), sizeof(u32));
    launch(SelectUpTo{leading, leading.count == key.size(), sample.data<u32>() + wanted - 1,
                      order.data<u32>(), counter.data<u32>()},
           rows, stream_);
    u32 selected = 0;
    queue_.download(&selected, counter.data(), sizeof(selected));
    queue_.wait();
    return sorted(key, order, selected, 0);
  }

 private:
  Buffer row_numbers(u32 rows) { return queue_.allocate(rows * sizeof(u32), Lifetime::work); }

  Buffer merge_sorted(std::span<const SortWord> key, const Buffer& order, u32 rows, u32 stride) {
    if (stride != 0) launch(NumberRows{order.data<u32>(), stride}, rows, stream_);
    std::vector<const u64*> words;
    words.reserve(key.size());
    for (const SortWord& word : key) words.push_back(word.values);
    const Buffer placed = queue_.allocate(words.size() * sizeof(u64*), Lifetime::work);
    queue_.upload(placed.data(), words.data(), placed.size());
    const ComesBefore before{placed.data<const u64*>(), static_cast<u32>(key.size())};
    std::size_t bytes = 0;
    const auto sort_keys = [&](void* scratch) {
      check(
          cub::DeviceMergeSort::SortKeys(scratch, bytes, order.data<u32>(), rows, before, stream_));
    };
    sort_keys(nullptr);
    sort_keys(queue_.allocate(bytes, Lifetime::work).data());
    return order;
  }

  // Radix sorts are stable, so sorting by each word, last to first, sorts by all.
  Buffer sorted(std::span<const SortWord> key, const Buffer& order, u32 rows, u32 stride) {
    Buffer other_order = row_numbers(rows);
    if (rows <= PlaceByCounting::most_rows && key.size() <= LeadingWords::most) {
      const PlaceByCounting step{LeadingWords(key), rows, order.data<u32>(), stride,
                                 other_order.data<u32>()};
      launch(step, rows * PlaceByCounting::lanes, stream_);
      return other_order;
    }
    // A radix sort takes several launches for each word, whether or not any rows tie before it.
    constexpr std::size_t merged_rows_for_each_word = 1 << 16;
    if (key.size() > 1 && rows <= merged_rows_for_each_word * key.size())
      return merge_sorted(key, order, rows, stride);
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

void launch_code_copies(std::span<const kernel::CodeCopy> copies, cudaStream_t stream) {
  constexpr u32 threads = 256;
  constexpr u32 rows_of_a_block = 16 * threads;
  for (std::size_t first = 0; first < copies.size(); first += CodeCopies::most) {
    CodeCopies some{};
    dim3 blocks(1, std::min(CodeCopies::most, copies.size() - first));
    for (u32 i = 0; i < blocks.y; ++i) {
      some.copies[i] = copies[first + i];
      blocks.x = std::max(blocks.x, some.copies[i].rows / rows_of_a_block);
    }
    copy_codes<<<blocks, threads, 0, stream>>>(some);
    check(cudaGetLastError());
  }
}

void launch_copies(const SmallCopies& copies, cudaStream_t stream) {
  const u32 blocks = copies.count + (copies.status != nullptr ? 1 : 0);
  if (blocks == 0) return;
  copy_all<<<blocks, 512, 0, stream>>>(copies);
  check(cudaGetLastError());
}

Buffer sort_rows(device::Queue& queue, cudaStream_t stream, std::span<const SortWord> key,
                 std::uint32_t rows, std::uint32_t wanted) {
  return Sorter(queue, stream).sort(key, rows, wanted);
}

}  // namespace pg_gpu::cuda
