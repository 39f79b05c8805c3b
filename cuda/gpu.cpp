#include "gpu.h"

#include <algorithm>

#include "check.h"

namespace pg_gpu::cuda {
namespace {

std::uint64_t allowed_memory(int ordinal, std::uint64_t setting) {
  check(cudaSetDevice(ordinal));
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return setting != 0 ? std::min(setting, total) : free / 5 * 4;
}

}  // namespace

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

Gpu::Gpu(int ordinal, std::uint64_t memory_limit, std::uint64_t host_memory_limit)
    : ordinal_(ordinal),
      budgets_(allowed_memory(ordinal, memory_limit), host_memory_limit, true),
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
