#include "column/column.h"

#include <bit>
#include <cmath>
#include <limits>

namespace pg_gpu::column {
namespace {

// Its own inverse.
template <typename Bits>
Bits flip_if_negative(Bits bits) {
  return bits < 0 ? bits ^ std::numeric_limits<Bits>::max() : bits;
}

template <typename Bits, typename Float>
Bits to_ordered_bits(Float value) {
  if (std::isnan(value)) value = std::numeric_limits<Float>::quiet_NaN();
  return flip_if_negative(std::bit_cast<Bits>(value));
}

template <typename Float, typename Bits>
Float from_ordered_bits(Int128 bits) {
  return std::bit_cast<Float>(flip_if_negative(static_cast<Bits>(bits)));
}

}  // namespace

std::size_t TextPool::append(std::string_view text) {
  const std::size_t offset = bytes.size();
  if (text.size() < long_text_mark) {
    bytes.push_back(static_cast<char>(text.size()));
  } else {
    const auto length = static_cast<std::uint32_t>(text.size());
    bytes.push_back(static_cast<char>(long_text_mark));
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length);
  }
  bytes.append(text);
  return offset;
}

std::optional<std::int64_t> Column::integer(std::size_t row) const {
  const auto value = values[row];
  if (!value) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

std::optional<double> Column::floating(std::size_t row) const {
  const auto bits = values[row];
  if (!bits) return std::nullopt;
  if (type.kind == plan::Kind::float32) return from_ordered_bits<float, std::int32_t>(*bits);
  return from_ordered_bits<double, std::int64_t>(*bits);
}

std::optional<plan::Decimal> Column::decimal(std::size_t row) const {
  const auto digits = values[row];
  if (!digits) return std::nullopt;
  if (!plan::is_finite(*digits)) return plan::Decimal{*digits, 0};
  const auto shown = static_cast<int>(representations[row].value_or(scale));
  if (shown == scale) return plan::Decimal{*digits, scale};
  return plan::Decimal{*digits / plan::power_of_ten(scale - shown), shown};
}

std::optional<plan::Interval> Column::interval(std::size_t row) const {
  const auto span = values[row];
  if (!span) return std::nullopt;
  return plan::Interval::of(*span, representations[row].value_or(0));
}

plan::Value Column::value(std::size_t row) const {
  if (!values[row]) return plan::Null{};
  if (plan::is_float(type.kind)) return floating(row).value();
  if (type.kind == plan::Kind::numeric) return decimal(row).value();
  if (type.kind == plan::Kind::interval) return interval(row).value();
  if (type.kind == plan::Kind::text) return std::string(text(row).value());
  return integer(row).value();
}

std::int32_t ordered_bits(float value) { return to_ordered_bits<std::int32_t>(value); }
std::int64_t ordered_bits(double value) { return to_ordered_bits<std::int64_t>(value); }

}  // namespace pg_gpu::column
