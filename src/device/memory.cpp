#include "device/memory.h"

#include <algorithm>
#include <cassert>

#include "device/failure.h"

namespace pg_gpu::device {
namespace {

RunFailure full_cgroup() { return out_of_memory("the server's cgroup is short of memory"); }

}  // namespace

std::uint64_t MemoryBudget::available_beside(std::uint64_t used) const {
  const std::uint64_t most = std::min(limit_, ceiling_.load());
  return most - std::min(most, used);
}

void MemoryBudget::take(std::uint64_t bytes) {
  MemoryBudget& source = whole_ != nullptr ? *whole_ : *this;
  const MemoryBudget& yielding = spared_ ? *this : source;
  while (!source.try_to_take(bytes, spared_.value_or(0))) {
    if (bytes > limit_ || !yielding.reclaim()) {
      if (bytes + spared_.value_or(0) <= source.limit_ - source.used_ &&
          source.ceiling_ < source.limit_) {
        throw full_cgroup();
      }
      throw out_of_memory("needs more memory than " + source.setting_ + " allows");
    }
  }
  if (whole_ != nullptr) used_ += bytes;
}

bool MemoryBudget::try_to_take(std::uint64_t bytes, std::uint64_t spared) {
  for (std::uint64_t used = used_; bytes + spared <= available_beside(used);) {
    if (used_.compare_exchange_weak(used, used + bytes)) return true;
  }
  return false;
}

void MemoryBudget::give_back(std::uint64_t bytes) {
  assert(bytes <= used_);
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

void Budgets::confine(std::optional<std::uint64_t> room) {
  has_room = room != 0;
  if (room && is_one_memory) *room /= 2;
  host.confine(room);
  if (is_one_memory) device.confine(room);
}

void Budgets::check_room() const {
  if (!has_room) throw full_cgroup();
}

}  // namespace pg_gpu::device
