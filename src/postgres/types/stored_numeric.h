#pragma once

// PostgreSQL's on-disk form of a numeric, after the varlena header. Its definition is private to
// numeric.c, but pg_upgrade keeps it from changing: a header of one or two 16-bit words (sign,
// display scale, weight), then groups of four decimal digits, of which the first counts
// 10000^weight. Zero groups at either end are left out.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "plan/value.h"

namespace pg_gpu::postgres {

namespace numeric_format {

inline constexpr int group_digits = 4;
inline constexpr int group_base = 10000;

inline constexpr int form_mask = 0xC000;
inline constexpr int long_negative = 0x4000;
inline constexpr int short_form = 0x8000;
inline constexpr int special_form = 0xC000;
inline constexpr int positive_infinity = 0xD000;
inline constexpr int negative_infinity = 0xF000;
inline constexpr int long_scale_mask = 0x3FFF;
inline constexpr int short_negative = 0x2000;
inline constexpr int short_scale_shift = 7;
inline constexpr int short_scale_max = 0x3F;
inline constexpr int short_weight_mask = 0x7F;
inline constexpr int short_weight_sign = 0x40;

inline std::uint16_t word_at(std::string_view words, int index) {
  std::uint16_t word = 0;
  std::memcpy(&word, &words[index * sizeof word], sizeof word);
  return word;
}

inline int short_scale(int header) { return (header >> short_scale_shift) & short_scale_max; }
inline int short_weight(int header) {
  return ((header & short_weight_mask) ^ short_weight_sign) - short_weight_sign;
}

inline constexpr int most_small_digits = 18;

// Factors for 10^-3 to 10^18. Where a division leaves no remainder, it is a shift and then a
// multiplication by the inverse of 5 modulo 2^64, each once for every digit.
inline constexpr int least_exponent = 1 - group_digits;
inline constexpr auto scalings = [] {
  std::array<std::uint64_t, most_small_digits - least_exponent + 1> factors{};
  factors[-least_exponent] = 1;
  for (int i = -least_exponent; i > 0; --i) factors[i - 1] = factors[i] * 0xCCCCCCCCCCCCCCCD;
  for (std::size_t i = 1 - least_exponent; i < factors.size(); ++i)
    factors[i] = factors[i - 1] * 10;
  return factors;
}();

}  // namespace numeric_format

// Nothing for more than plan::max_numeric_digits. `bytes` may be unaligned.
std::optional<plan::Decimal> read_numeric(std::string_view bytes);

// The same for nearly all numerics, and nothing for the rest. Loads spend much of their time here,
// so it has no branch on a value's length, which the processor could not foresee.
inline std::optional<plan::Decimal> read_small_numeric(std::string_view bytes) {
  using namespace numeric_format;
  constexpr int most_groups = 4;
  const int header = word_at(bytes, 0);
  const int groups = static_cast<int>(bytes.size() / 2) - 1;
  const int scale = short_scale(header);
  const int whole_groups = short_weight(header) + 1;
  const int exponent = group_digits * (whole_groups - groups) + scale;
  if ((header & form_mask) != short_form || groups > most_groups || exponent < least_exponent ||
      group_digits * whole_groups + scale > most_small_digits || scale > most_small_digits) {
    return std::nullopt;
  }
  std::uint64_t digits = 0;
#pragma GCC unroll 4
  for (int i = 1; i <= most_groups; ++i) {
    const int place = groups - most_groups + i;
    digits = digits * group_base + (word_at(bytes, std::max(place, 0)) & -int{place > 0});
  }
  const auto magnitude = static_cast<std::int64_t>((digits >> std::max(-exponent, 0)) *
                                                   scalings[exponent - least_exponent]);
  return plan::Decimal{(header & short_negative) != 0 ? -magnitude : magnitude, scale};
}

// The same bytes as PostgreSQL would store.
class StoredNumeric {
 public:
  explicit StoredNumeric(plan::Decimal value);

  std::string_view bytes() const;

 private:
  void prepend(int word);

  // Filled from the back: two words of header, and the groups of 128 bits.
  std::array<std::uint16_t, 13> words_{};
  std::size_t begin_ = words_.size();
  std::size_t end_ = words_.size();
};

}  // namespace pg_gpu::postgres
