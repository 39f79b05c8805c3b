#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace pg_gpu::device {

// A share in some device memory, which is freed with its last share.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<std::byte> memory, std::size_t size, bool is_on_host = false)
      : memory_(std::move(memory)), size_(size), is_on_host_(is_on_host) {}

  template <typename T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(memory_.get());
  }
  std::uint64_t address() const { return reinterpret_cast<std::uint64_t>(memory_.get()); }
  std::size_t size() const { return size_; }
  // A GPU's, which the host's cores can read too.
  bool is_on_host() const { return is_on_host_; }
  std::weak_ptr<const std::byte> watch() const { return memory_; }

  Buffer slice(std::size_t offset, std::size_t size) const {
    return {std::shared_ptr<std::byte>(memory_, memory_.get() + offset), size, is_on_host_};
  }

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t size_ = 0;
  bool is_on_host_ = false;
};

// Working memory belongs to the queue that allocated it. The others may outlive that queue and be
// read by others, once the queue has waited; they must not be let go while work on them is queued.
// A GPU's kernels read `host_cache` over the bus.
enum class Lifetime : std::uint8_t { work, cache, host_cache };

// Holds all sessions together to one of the memory limits.
class MemoryBudget {
 public:
  // `setting` is the limit's name, for the reason of a fallback.
  MemoryBudget(std::string setting, std::uint64_t limit)
      : setting_(std::move(setting)), limit_(limit) {}
  // Counts a part of what is taken from `whole`.
  explicit MemoryBudget(MemoryBudget* whole) : limit_(whole->limit_), whole_(whole) {}
  // Likewise, but it leaves `spared` bytes there, and reclaims only from itself.
  MemoryBudget(MemoryBudget* whole, std::uint64_t spared)
      : limit_(whole->limit_), whole_(whole), spared_(spared) {}

  // `reclaim` frees something and returns true, or returns false. Set it before any other use.
  void reclaim_with(std::function<bool()> reclaim) { reclaim_ = std::move(reclaim); }
  bool reclaim() const { return reclaim_ && reclaim_(); }

  // Throws RunFailure if the bytes cannot be had.
  void take(std::uint64_t bytes);
  // Reclaims nothing, and leaves at least `spared` bytes.
  bool try_to_take(std::uint64_t bytes, std::uint64_t spared = 0);
  void give_back(std::uint64_t bytes);

  std::uint64_t limit() const { return limit_; }
  std::uint64_t used() const { return used_; }
  std::uint64_t available() const { return available_beside(used_); }

  // Until the next call, at most `room` more can be taken than is taken now.
  void confine(std::optional<std::uint64_t> room) { ceiling_ = room ? used_ + *room : UINT64_MAX; }

 private:
  std::uint64_t available_beside(std::uint64_t used) const;

  std::string setting_;
  std::uint64_t limit_;
  MemoryBudget* whole_ = nullptr;
  std::optional<std::uint64_t> spared_;
  std::atomic<std::uint64_t> used_ = 0;
  std::atomic<std::uint64_t> ceiling_ = UINT64_MAX;
  std::function<bool()> reclaim_;
};

// Bytes of a budget that are no Buffer's. They go back with this object.
class Lease {
 public:
  explicit Lease(MemoryBudget& budget) : budget_(budget) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { budget_.give_back(bytes_); }

  std::uint64_t bytes() const { return bytes_; }
  bool try_to_reach(std::uint64_t bytes, std::uint64_t spared = 0);

 private:
  MemoryBudget& budget_;
  std::uint64_t bytes_ = 0;
};

struct MemoryLimits {
  std::uint64_t device = 0;
  std::uint64_t host = 0;
  bool is_one_memory = true;  // The device's is the host's.
};

struct Budgets {
  Budgets(MemoryLimits limits, bool caches_on_device)
      : has_two_tiers(caches_on_device),
        is_one_memory(limits.is_one_memory),
        device("pg_gpu.memory_limit", limits.device),
        host("pg_gpu.host_memory_limit", limits.host) {}

  MemoryBudget& of(Lifetime lifetime) {
    if (lifetime == Lifetime::work) return device;
    return lifetime == Lifetime::cache && has_two_tiers ? device_cache : host_cache;
  }

  // The part of the device's limit that cached columns never take.
  std::uint64_t kept_for_work() const;
  std::uint64_t most_cached_on_device() const { return device.limit() - kept_for_work(); }
  // The rest is for rows that are spilled, and for results.
  std::uint64_t most_cached_on_host() const { return host.limit() / 4 * 3; }

  // How much more of the host's memory they may take, whatever their limits say.
  void confine(std::optional<std::uint64_t> room);
  // Throws RunFailure if that is none.
  void check_room() const;

  bool has_two_tiers;
  bool is_one_memory;
  std::atomic<bool> has_room = true;
  MemoryBudget device;
  MemoryBudget host;
  MemoryBudget device_cache{&device};
  MemoryBudget host_cache{&host};
};

// Kernels read texts a word at a time.
constexpr std::size_t in_whole_words(std::size_t bytes) { return (bytes + 7) / 8 * 8; }

}  // namespace pg_gpu::device
