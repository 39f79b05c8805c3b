#include "postgres/types/stored_numeric.h"

#include <limits>

namespace pg_gpu::postgres {
namespace {

using namespace numeric_format;

constexpr auto powers_of_ten = [] {
  std::array<Int128, plan::max_numeric_digits + 1> powers{};
  for (int i = 0; i <= plan::max_numeric_digits; ++i) powers[i] = plan::power_of_ten(i);
  return powers;
}();

struct Parts {
  bool negative;
  int scale;
  int weight;
  std::string_view groups;
  int group_count;

  // The power of ten that the last group counts, in units of the last displayed digit. Below zero
  // where that group is filled up with zeros.
  int exponent() const { return group_digits * (weight - group_count + 1) + scale; }
};

Parts split(std::string_view bytes) {
  const int header = word_at(bytes, 0);
  const int words = static_cast<int>(bytes.size() / 2);
  if ((header & form_mask) == short_form) {
    return {(header & short_negative) != 0, short_scale(header), short_weight(header),
            bytes.substr(2), words - 1};
  }
  return {(header & form_mask) == long_negative, header & long_scale_mask,
          static_cast<std::int16_t>(word_at(bytes, 1)), bytes.substr(4), words - 2};
}

// Appends `count` decimal digits, unless that makes too many.
bool shift_in(Int128& digits, int count, int appended) {
  if (count > plan::max_numeric_digits) return false;
  if (digits >= powers_of_ten[plan::max_numeric_digits - count]) return false;
  digits = digits * powers_of_ten[count] + appended;
  return true;
}

std::optional<Int128> magnitude_of(const Parts& parts) {
  if (parts.group_count == 0) return 0;
  const int exponent = parts.exponent();
  if (exponent <= -group_digits) return std::nullopt;
  Int128 digits = 0;
  for (int i = 0; i < parts.group_count; ++i) {
    const int padding = i == parts.group_count - 1 && exponent < 0 ? -exponent : 0;
    const int group = word_at(parts.groups, i) / static_cast<int>(powers_of_ten[padding]);
    if (!shift_in(digits, group_digits - padding, group)) return std::nullopt;
  }
  if (exponent > 0 && !shift_in(digits, exponent, 0)) return std::nullopt;
  return digits;
}

// Divides, and returns the remainder. A 128-bit division is a slow library call.
int take_digits(UInt128& magnitude, unsigned divisor) {
  const UInt128 before = magnitude;
  const bool small = before <= std::numeric_limits<std::uint64_t>::max();
  magnitude = small ? static_cast<std::uint64_t>(before) / divisor : before / divisor;
  return static_cast<int>(before - magnitude * divisor);
}

}  // namespace

std::optional<plan::Decimal> read_numeric(std::string_view bytes) {
  if (const int header = word_at(bytes, 0); (header & form_mask) == special_form) {
    if (header == special_form) return plan::Decimal{plan::nan_digits};
    return plan::Decimal{header == positive_infinity ? plan::infinite_digits
                                                     : -plan::infinite_digits};
  }
  const Parts parts = split(bytes);
  if (parts.scale > plan::max_numeric_digits) return std::nullopt;
  if (const auto digits = magnitude_of(parts)) {
    return plan::Decimal{parts.negative ? -*digits : *digits, parts.scale};
  }
  return std::nullopt;
}

StoredNumeric::StoredNumeric(plan::Decimal value) {
  const bool negative = value.digits < 0;
  if (!plan::is_finite(value.digits)) {
    const int infinity = negative ? negative_infinity : positive_infinity;
    prepend(value.digits == plan::nan_digits ? special_form : infinity);
    return;
  }
  UInt128 magnitude = negative ? -static_cast<UInt128>(value.digits) : value.digits;
  int weight = -((value.scale + group_digits - 1) / group_digits) - 1;

  if (const int odd_digits = value.scale % group_digits; odd_digits != 0) {
    const auto divisor = static_cast<int>(powers_of_ten[odd_digits]);
    prepend(take_digits(magnitude, divisor) * (group_base / divisor));
    ++weight;
  }
  for (; magnitude != 0; ++weight) prepend(take_digits(magnitude, group_base));
  while (end_ > begin_ && words_[end_ - 1] == 0) --end_;
  if (end_ == begin_) weight = 0;

  // At such a scale, the weight of any 128 bits fits the short form too.
  if (value.scale <= short_scale_max) {
    prepend(short_form | (negative ? short_negative : 0) | value.scale << short_scale_shift |
            (weight & short_weight_mask));
  } else {
    prepend(weight);
    prepend((negative ? long_negative : 0) | value.scale);
  }
}

std::string_view StoredNumeric::bytes() const {
  return {reinterpret_cast<const char*>(&words_[begin_]), (end_ - begin_) * sizeof words_[0]};
}

void StoredNumeric::prepend(int word) { words_[--begin_] = static_cast<std::uint16_t>(word); }

}  // namespace pg_gpu::postgres
