#include "column/packed.h"

#include <algorithm>
#include <limits>

namespace pg_gpu::column {
namespace {

template <typename Code, typename CodeOfRow>
void write_codes_as(std::byte* codes, std::size_t rows, CodeOfRow code_of) {
  for (std::size_t row = 0; row < rows; ++row) {
    const auto code = static_cast<Code>(code_of(row));
    std::memcpy(codes + row * sizeof(Code), &code, sizeof(Code));
  }
}

template <typename CodeOfRow>
Packed make_packed(const Range& range, std::uint8_t width, std::size_t rows, CodeOfRow code_of) {
  Packed packed{range, width, std::vector<std::byte>(rows * width)};
  std::byte* codes = packed.codes.data();
  switch (width) {
    case 0: break;
    case 1: write_codes_as<std::uint8_t>(codes, rows, code_of); break;
    case 2: write_codes_as<std::uint16_t>(codes, rows, code_of); break;
    case 4: write_codes_as<std::uint32_t>(codes, rows, code_of); break;
    case 8: write_codes_as<std::uint64_t>(codes, rows, code_of); break;
    default: write_codes_as<UInt128>(codes, rows, code_of);
  }
  return packed;
}

template <typename Integer, typename IsNull>
Range range_of(std::span<const Integer> values, IsNull is_null) {
  std::size_t first = 0;
  while (first < values.size() && is_null(first)) ++first;
  if (first == values.size()) return {0, 0, !values.empty()};

  Integer min = values[first];
  Integer max = min;
  bool has_nulls = first > 0;
  for (std::size_t row = first; row < values.size(); ++row) {
    const Integer value = is_null(row) ? min : values[row];
    min = std::min(min, value);
    max = std::max(max, value);
    has_nulls |= is_null(row);
  }
  return {min, max, has_nulls};
}

template <typename Integer, typename IsNull>
Packed pack_values(std::span<const Integer> values, IsNull is_null) {
  const Range range = range_of(values, is_null);
  const auto pack_from = [&](auto base) {
    return make_packed(range, code_width(range), values.size(), [=](std::size_t row) {
      return is_null(row) ? 0 : static_cast<decltype(base)>(values[row]) - base;
    });
  };
  const UInt128 base = static_cast<UInt128>(range.min) - 1;
  return code_width(range) < sizeof base ? pack_from(static_cast<std::uint64_t>(base))
                                         : pack_from(base);
}

template <typename Integer>
Packed pack_with_flags(std::span<const Integer> values, std::span<const std::uint8_t> nulls) {
  if (std::ranges::count(nulls, 0) == std::ssize(nulls))
    return pack_values(values, [](std::size_t) { return false; });
  return pack_values(values, [nulls](std::size_t row) { return nulls[row] != 0; });
}

}  // namespace

std::uint8_t code_width(const Range& range) {
  // The largest code is one more than this.
  const UInt128 spread = static_cast<UInt128>(range.max) - static_cast<UInt128>(range.min);
  if (spread == 0 && !range.has_nulls) return 0;
  if (spread < std::numeric_limits<std::uint8_t>::max()) return 1;
  if (spread < std::numeric_limits<std::uint16_t>::max()) return 2;
  if (spread < std::numeric_limits<std::uint32_t>::max()) return 4;
  if (spread < std::numeric_limits<std::uint64_t>::max()) return 8;
  return 16;
}

// Only the wider vectors of later processors can compare 64-bit integers, or narrow them.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)  // It starts after the clone is chosen.
[[gnu::target_clones("arch=x86-64-v4", "avx2", "default"), gnu::flatten]]
#endif
Packed pack(std::span<const std::int64_t> values, std::span<const std::uint8_t> nulls) {
  return pack_with_flags(values, nulls);
}

Packed pack(std::span<const Int128> values, std::span<const std::uint8_t> nulls) {
  return pack_with_flags(values, nulls);
}

Packed pack(std::span<const std::optional<Int128>> values, const Range& range, std::uint8_t width) {
  return make_packed(range, width, values.size(), [&](std::size_t row) -> UInt128 {
    const std::optional<Int128>& value = values[row];
    return value ? static_cast<UInt128>(*value) - static_cast<UInt128>(range.min) + 1 : 0;
  });
}

}  // namespace pg_gpu::column
