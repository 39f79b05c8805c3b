#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "cost/terms.h"

namespace pg_gpu::cost {

enum class DeviceKind : std::uint8_t { host, cuda };

// How much there is of each term.
struct Work {
  constexpr Work() = default;
  constexpr Work(std::initializer_list<std::pair<Term, double>> entries) {
    for (const auto& [term, amount] : entries) (*this)[term] += amount;
  }

  constexpr double& operator[](Term term) { return amounts[static_cast<std::size_t>(term)]; }
  constexpr double operator[](Term term) const { return amounts[static_cast<std::size_t>(term)]; }
  Work& operator+=(const Work& other);

  std::array<double, term_count> amounts{};
};

inline Work operator+(Work left, const Work& right) { return left += right; }

// What one of each term costs. No weight is negative, so more work never takes less time, however
// far it lies beyond all that has been seen.
struct Model {
  // The shipped weights. `threads` matters to the host device alone.
  static Model prior(DeviceKind kind, unsigned threads);

  double milliseconds(const Work& work) const;

  std::array<double, term_count> nanoseconds{};
};

}  // namespace pg_gpu::cost
