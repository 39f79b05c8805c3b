#include "gpu.h"

#include <algorithm>

#include "check.h"
#include "device/limits.h"

namespace pg_gpu::cuda {
namespace {

device::GpuMemory memory_of(int ordinal) {
  check(cudaSetDevice(ordinal));
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  int is_integrated = 0;
  check(cudaDeviceGetAttribute(&is_integrated, cudaDevAttrIntegrated, ordinal));
  return {free, total, is_integrated != 0};
}

}  // namespace

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

Gpu::Gpu(int ordinal, const protocol::EngineSettings& settings)
    : ordinal_(ordinal),
      budgets_(device::memory_limits(settings, machine::resources(), memory_of(ordinal)), true),
      side_stream_(make_stream()) {
  check(cudaGetDeviceProperties(&properties_, ordinal));
  // The pool keeps what is freed, so that a warm query maps no memory. It grows in large steps, and
  // past this mark would shrink again at every wait.
  constexpr std::uint64_t steps = std::uint64_t{64} << 20;
  cudaMemPool_t pool = nullptr;
  std::uint64_t kept = budgets_.device.limit() + steps;
  check(cudaDeviceGetDefaultMemPool(&pool, ordinal));
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept));
}

void Gpu::select() const { check(cudaSetDevice(ordinal_)); }

device::Buffer Gpu::allocate(std::size_t bytes, device::MemoryBudget& budget, cudaStream_t stream,
                             cudaStream_t last_user) {
  if (bytes == 0) return {};
  budget.take(bytes);
  void* memory = nullptr;
  cudaError_t error = cudaMallocAsync(&memory, device::in_whole_words(bytes), stream);
  // Another process may have taken what the budget still counts on.
  while (error == cudaErrorMemoryAllocation && budgets_.device.reclaim()) {
    cudaGetLastError();
    cudaStreamSynchronize(side_stream());
    error = cudaMallocAsync(&memory, device::in_whole_words(bytes), stream);
  }
  if (error != cudaSuccess) budget.give_back(bytes);
  check(error);
  const auto release = [this, &budget, bytes, last_user](std::byte* block) {
    cudaSetDevice(ordinal_);
    cudaFreeAsync(block, last_user);
    budget.give_back(bytes);
  };
  return {std::shared_ptr<std::byte>(static_cast<std::byte*>(memory), release), bytes};
}

// No budget counts them, so together they are less than a hundredth of the limit.
std::shared_ptr<const device::Buffer> Gpu::take_arena_block(cudaStream_t stream) {
  const std::size_t bytes = std::min(budgets_.device.limit() / 1024, std::uint64_t{64} << 20);
  if (!arena_blocks_.try_acquire()) return nullptr;
  void* memory = nullptr;
  if (cudaMallocAsync(&memory, bytes, stream) != cudaSuccess) {
    cudaGetLastError();
    arena_blocks_.release();
    return nullptr;
  }
  const auto release = [this](std::byte* block) {
    cudaSetDevice(ordinal_);
    cudaFreeAsync(block, side_stream());
    arena_blocks_.release();
  };
  auto block = std::make_shared<const device::Buffer>(
      std::shared_ptr<std::byte>(static_cast<std::byte*>(memory), release), bytes);
  check(cudaMemsetAsync(memory, 0, bytes, stream));
  return block;
}

device::Buffer Gpu::allocate_on_host(std::size_t bytes) {
  if (bytes == 0) return {};
  budgets_.host_cache.take(bytes);
  void* memory = nullptr;
  const cudaError_t error = cudaMallocHost(&memory, device::in_whole_words(bytes));
  if (error != cudaSuccess) budgets_.host_cache.give_back(bytes);
  check(error);
  const auto release = [this, bytes](std::byte* block) {
    cudaSetDevice(ordinal_);
    cudaFreeHost(block);
    budgets_.host_cache.give_back(bytes);
  };
  return {std::shared_ptr<std::byte>(static_cast<std::byte*>(memory), release), bytes, true};
}

}  // namespace pg_gpu::cuda
