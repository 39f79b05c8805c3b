#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>

#include "postgres/common/device_failure.h"

namespace pg_gpu::postgres {

// How long all of a query's reading of the heap is meant to take.
struct LoadAllowance {
  std::chrono::steady_clock::time_point begun;
  std::chrono::duration<double, std::milli> length{INFINITY};
};

// Ends the reading of some pages early, if it is far slower than was predicted.
class LoadPace {
 public:
  LoadPace(LoadAllowance allowance, std::uint64_t pages) : allowance_(allowance), pages_(pages) {}

  // Throws DeviceFailure if the rest would pass the allowance. The first pages meet cold caches and
  // fresh memory, so they are not judged by themselves. And once much has been spent, it is cheaper
  // to finish late than to begin the native plan.
  void check(std::uint64_t pages_read) const {
    const auto now = std::chrono::steady_clock::now();
    const auto [begun, length] = allowance_;
    if (now - started_ < length / 8 || now - begun > length / 3 || pages_read >= pages_) return;
    const double share = static_cast<double>(pages_read) / static_cast<double>(pages_);
    if (now - started_ > share * (length - (started_ - begun))) throw missed_deadline();
  }

 private:
  LoadAllowance allowance_;
  std::uint64_t pages_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

}  // namespace pg_gpu::postgres
