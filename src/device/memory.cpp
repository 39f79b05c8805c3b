#include "device/memory.h"

#include <unistd.h>

#include <algorithm>

#include "device/failure.h"

namespace pg_gpu::device {

void MemoryBudget::take(std::uint64_t bytes) {
  MemoryBudget& source = whole_ != nullptr ? *whole_ : *this;
  const MemoryBudget& yielding = spared_ ? *this : source;
  while (!source.try_to_take(bytes, spared_.value_or(0))) {
    if (bytes > limit_ || !yielding.reclaim()) {
      throw out_of_memory("needs more memory than " + source.setting_ + " allows");
    }
  }
  if (whole_ != nullptr) used_ += bytes;
}

bool MemoryBudget::try_to_take(std::uint64_t bytes, std::uint64_t spared) {
  for (std::uint64_t used = used_; bytes + spared <= limit_ - used;) {
    if (used_.compare_exchange_weak(used, used + bytes)) return true;
  }
  return false;
}

void MemoryBudget::give_back(std::uint64_t bytes) {
  used_ -= bytes;
  if (whole_ != nullptr) whole_->give_back(bytes);
}

bool Lease::try_to_reach(std::uint64_t bytes, std::uint64_t spared) {
  if (bytes <= bytes_) return true;
  if (!budget_.try_to_take(bytes - bytes_, spared)) return false;
  bytes_ = bytes;
  return true;
}

std::uint64_t Budgets::kept_for_work() const {
  constexpr std::uint64_t plenty = std::uint64_t{16} << 30;
  return has_two_tiers ? std::min(device.limit() / 2, plenty) : device.limit();
}

std::uint64_t host_limit(std::uint64_t setting) {
  if (setting != 0) return setting;
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 4;
}

}  // namespace pg_gpu::device
