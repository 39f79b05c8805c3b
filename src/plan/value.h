#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "plan/type.h"

namespace pg_gpu::plan {

// The most decimal digits that a numeric may have on a device, on both sides of the point together.
inline constexpr int max_numeric_digits = 37;

constexpr Int128 power_of_ten(int exponent) {
  Int128 power = 1;
  for (int i = 0; i < exponent; ++i) power *= 10;
  return power;
}

// digits / 10^scale, printed with `scale` decimals.
struct Decimal {
  Int128 digits = 0;
  int scale = 0;

  bool operator==(const Decimal&) const = default;
};

struct Null {
  bool operator==(const Null&) const = default;
};

// Booleans, integers, dates and timestamps are int64; both kinds of float are double.
using Value = std::variant<Null, std::int64_t, double, Decimal, std::string>;

}  // namespace pg_gpu::plan
