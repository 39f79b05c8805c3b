#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "column/packed.h"
#include "plan/value.h"

namespace pg_gpu::column {

// Texts end to end, each after its length: one byte below 255, or else 255 and four bytes.
struct TextPool {
  static constexpr unsigned char long_text_mark = 255;

  std::string bytes;

  static constexpr std::size_t header_bytes(std::size_t length) {
    return length < long_text_mark ? 1 : 1 + sizeof(std::uint32_t);
  }

  // Returns the offset at which the text can be found.
  std::size_t append(std::string_view text);
  std::string_view at(std::size_t offset) const;
  // Whether `at` would stay inside the pool.
  bool has_text_at(std::size_t offset) const;
};

// One column of a batch. Whatever its kind, each value is one integer in `values`:
//  - a float is its `ordered_bits`;
//  - a numeric is its digits at `scale`, the largest scale of any value here;
//  - an interval is its span;
//  - a text is its number in `dictionary` if `coded`, or else its offset in `texts`.
struct Column {
  plan::Type type;
  Packed values;

  int scale = 0;
  Packed representations;  // See plan::has_representations. A NULL's is any valid one, and never
                           // NULL itself.

  bool coded = false;
  TextPool texts;
  std::vector<std::uint64_t> dictionary;  // Offsets in `texts`, of distinct texts.

  // False if some value has no form on a device (a numeric of 40 digits, say). All else is then
  // empty, and a fragment that uses the column fails.
  bool representable = true;

  // Each gives nothing for NULL, and is for its own kinds alone, as in plan::Value.
  std::optional<std::int64_t> integer(std::size_t row) const;
  std::optional<double> floating(std::size_t row) const;
  std::optional<plan::Decimal> decimal(std::size_t row) const;  // At its display scale.
  std::optional<plan::Interval> interval(std::size_t row) const;
  std::optional<std::string_view> text(std::size_t row) const;  // Not padded.

  plan::Value value(std::size_t row) const;
};

// Rows as they travel between backend and engine, in both directions.
struct Batch {
  std::uint64_t rows = 0;
  std::vector<Column> columns;
};

struct Row {
  const Batch* batch;
  std::uint64_t number;
};

// A float's bits as a signed integer that sorts as the float does: the magnitude's bits are flipped
// if it is negative. So -0 is -1, and every NaN becomes the positive quiet one, above infinity.
std::int32_t ordered_bits(float value);
std::int64_t ordered_bits(double value);
inline std::int64_t ordered_bits(double value, plan::Kind kind) {
  return kind == plan::Kind::float32 ? ordered_bits(static_cast<float>(value))
                                     : ordered_bits(value);
}

inline std::string_view TextPool::at(std::size_t offset) const {
  const char* start = bytes.data() + offset;
  std::uint32_t length = static_cast<unsigned char>(*start++);
  if (length != long_text_mark) return {start, length};
  std::memcpy(&length, start, sizeof length);
  return {start + sizeof length, length};
}

inline bool TextPool::has_text_at(std::size_t offset) const {
  if (offset >= bytes.size()) return false;
  const bool is_long = static_cast<unsigned char>(bytes[offset]) == long_text_mark;
  const std::size_t start = offset + 1 + (is_long ? sizeof(std::uint32_t) : 0);
  return start <= bytes.size() && at(offset).size() <= bytes.size() - start;
}

inline std::optional<std::string_view> Column::text(std::size_t row) const {
  const auto value = values[row];
  if (!value) return std::nullopt;
  const auto number = static_cast<std::size_t>(*value);
  return texts.at(coded ? dictionary[number] : number);
}

}  // namespace pg_gpu::column
