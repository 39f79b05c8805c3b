#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace pg_gpu::device {

// A share in some device memory, which is freed with its last share.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<std::byte> memory, std::size_t size)
      : memory_(std::move(memory)), size_(size) {}

  template <typename T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(memory_.get());
  }
  std::uint64_t address() const { return reinterpret_cast<std::uint64_t>(memory_.get()); }
  std::size_t size() const { return size_; }

  Buffer slice(std::size_t offset, std::size_t size) const {
    return {std::shared_ptr<std::byte>(memory_, memory_.get() + offset), size};
  }

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t size_ = 0;
};

// Holds all sessions together to one of the memory limits.
class MemoryBudget {
 public:
  // `setting` is the limit's name, for the reason of a fallback.
  MemoryBudget(std::string setting, std::uint64_t limit)
      : setting_(std::move(setting)), limit_(limit) {}

  // `reclaim` frees something and returns true, or returns false. Set it before any other use.
  void reclaim_with(std::function<bool()> reclaim) { reclaim_ = std::move(reclaim); }
  bool reclaim() const { return reclaim_ && reclaim_(); }

  // Throws RunFailure if the bytes cannot be had.
  void take(std::uint64_t bytes);
  void give_back(std::uint64_t bytes) { used_ -= bytes; }

  std::uint64_t limit() const { return limit_; }
  std::uint64_t used() const { return used_; }

 private:
  std::string setting_;
  std::uint64_t limit_;
  std::atomic<std::uint64_t> used_ = 0;
  std::function<bool()> reclaim_;
};

// Kernels read texts a word at a time.
constexpr std::size_t in_whole_words(std::size_t bytes) { return (bytes + 7) / 8 * 8; }

// `setting`, or a quarter of the machine's memory if that is 0.
std::uint64_t host_limit(std::uint64_t setting);

}  // namespace pg_gpu::device
