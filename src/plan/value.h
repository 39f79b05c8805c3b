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

// No finite numeric has larger digits. Beyond lie the others, in PostgreSQL's order, at any scale.
inline constexpr Int128 max_finite_digits = Int128{1} << 123;
inline constexpr Int128 infinite_digits = max_finite_digits + 1;
inline constexpr Int128 nan_digits = max_finite_digits + 2;

constexpr bool is_finite(Int128 digits) {
  return digits >= -max_finite_digits && digits <= max_finite_digits;
}

// digits / 10^scale, printed with `scale` decimals.
struct Decimal {
  Int128 digits = 0;
  int scale = 0;

  bool operator==(const Decimal&) const = default;
};

inline constexpr Int128 day_microseconds = 86'400'000'000;

// Of at most `max_months` either way, so that a representation fits a word with room to spare.
struct Interval {
  static constexpr std::int32_t max_months = 1 << 29;
  static constexpr int month_days = 30;
  static constexpr int day_bits = 32;

  std::int32_t months = 0;
  std::int32_t days = 0;
  std::int64_t microseconds = 0;

  // In microseconds, as PostgreSQL compares it.
  constexpr Int128 span() const {
    return (Int128{months} * month_days + days) * day_microseconds + microseconds;
  }
  constexpr std::int64_t representation() const {
    return months * (std::int64_t{1} << day_bits) + days;
  }

  static constexpr Interval of(Int128 span, Int128 representation) {
    const auto day_count = static_cast<std::int32_t>(representation);
    Interval found{static_cast<std::int32_t>((representation - day_count) >> day_bits), day_count,
                   0};
    found.microseconds = static_cast<std::int64_t>(span - found.span());
    return found;
  }

  bool operator==(const Interval&) const = default;
};

// From the instant `at` on, a zone's clocks are `offset` ahead of UTC. Both are in microseconds.
// A zone is a text that holds an array of these, the first of which has always been in force.
struct ZoneChange {
  std::int64_t at;
  std::int64_t offset;
};

// The Gregorian calendar repeats itself after 400 years, and so does every zone before 1800 and
// after 2100. A zone lists its changes from one such cycle before to one after.
inline constexpr Int128 cycle_microseconds = 146'097 * day_microseconds;
inline constexpr Int128 first_listed_instant = -219'145 * day_microseconds;
inline constexpr Int128 end_of_listed_instants = 36'525 * day_microseconds + cycle_microseconds;
// It goes on for this long either way, which is more than any offset and the day that is searched.
inline constexpr Int128 listing_margin = 10 * day_microseconds;

struct Null {
  bool operator==(const Null&) const = default;
};

// Booleans, integers, dates and timestamps are int64; both kinds of float are double.
using Value = std::variant<Null, std::int64_t, double, Decimal, std::string, Interval>;

}  // namespace pg_gpu::plan
