#include "arena.h"

#include "check.h"

namespace pg_gpu::cuda {

std::optional<device::Buffer> Arena::allocate(std::size_t bytes, device::MemoryBudget& budget) {
  constexpr std::size_t alignment = 512;
  constexpr std::size_t largest_share = 16;
  if (!block_ || bytes == 0 || bytes > block_->size() / largest_share) return std::nullopt;
  if (used_ != 0 && block_.use_count() == 1) {
    check(cudaMemsetAsync(block_->data(), 0, used_, stream_));
    used_ = 0;
  }
  const std::size_t size = (device::in_whole_words(bytes) + alignment - 1) / alignment * alignment;
  if (used_ + size > block_->size()) return std::nullopt;
  budget.take(bytes);
  std::byte* memory = block_->data() + used_;
  used_ += size;
  const auto release = [block = block_, &budget, bytes](std::byte* /*memory*/) {
    budget.give_back(bytes);
  };
  return device::Buffer(std::shared_ptr<std::byte>(memory, release), bytes);
}

}  // namespace pg_gpu::cuda
