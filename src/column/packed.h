#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "plan/type.h"

namespace pg_gpu::column {

// What is known of some integers: none is outside [min, max].
struct Range {
  Int128 min = 0;
  Int128 max = 0;
  bool has_nulls = false;

  bool operator==(const Range&) const = default;
};

// The fewest bytes (1, 2, 4, 8 or 16) for the codes of a range; 0 if it is one value and no NULL.
std::uint8_t code_width(const Range& range);

// Integers as narrow codes. Code 0 is NULL and code 1 is `range.min`, so that a column needs no
// bitmap of NULLs and can be widened by adding zeros. At width 0 every code is 1.
struct Packed {
  Range range;
  std::uint8_t width = 0;
  std::vector<std::byte> codes;

  UInt128 code(std::size_t row) const {
    switch (width) {
      case 0: return 1;
      case 1: return code_as<std::uint8_t>(row);
      case 2: return code_as<std::uint16_t>(row);
      case 4: return code_as<std::uint32_t>(row);
      case 8: return code_as<std::uint64_t>(row);
      default: return code_as<UInt128>(row);
    }
  }

  std::optional<Int128> operator[](std::size_t row) const {
    const UInt128 found = code(row);
    if (found == 0) return std::nullopt;
    return range.min + static_cast<Int128>(found - 1);
  }

 private:
  template <typename Code>
  Code code_as(std::size_t row) const {
    Code found;
    std::memcpy(&found, &codes[row * sizeof(Code)], sizeof(Code));
    return found;
  }
};

// Packs at the narrowest width, with the exact range. `nulls` is empty or has a flag for each
// value. If there is no value but NULL, the range is [0, 0].
Packed pack(std::span<const std::int64_t> values, std::span<const std::uint8_t> nulls);
Packed pack(std::span<const Int128> values, std::span<const std::uint8_t> nulls);

// With that range and width, which must hold them.
Packed pack(std::span<const std::optional<Int128>> values, const Range& range, std::uint8_t width);

}  // namespace pg_gpu::column
