#pragma once

#include <compare>
#include <cstdint>

namespace pg_gpu::protocol {

// When a snapshot was taken, in the order in which transactions finish. Whatever had finished at
// one moment has finished at an equal or a later one.
struct Moment {
  std::uint64_t xmax = 0;      // It only grows.
  std::uint64_t finished = 0;  // How many of the transactions below it have.

  auto operator<=>(const Moment&) const = default;
};

inline constexpr Moment end_of_time{UINT64_MAX, UINT64_MAX};

}  // namespace pg_gpu::protocol
