#include "column/consistency.h"

#include <algorithm>
#include <bit>

namespace pg_gpu::column {
namespace {

constexpr int max_display_scale = 16383;  // PostgreSQL's.
constexpr int max_int128_exponent = 38;

bool holds_rows(const Packed& packed, std::uint64_t rows) {
  if (packed.width == 0) return true;
  return std::has_single_bit(packed.width) && packed.width <= sizeof(UInt128) &&
         packed.codes.size() / packed.width >= rows;
}

// A range may be wider than the values, so they are tested themselves.
template <typename Test>
bool all_values(const Packed& packed, std::uint64_t rows, Test test) {
  if (packed.width == 0) rows = std::min<std::uint64_t>(rows, 1);
  for (std::size_t row = 0; row < rows; ++row) {
    const UInt128 code = packed.code(row);
    if (code != 0 && !test(static_cast<UInt128>(packed.range.min) + (code - 1))) return false;
  }
  return true;
}

bool scales_fit(const Column& column, std::uint64_t rows) {
  if (column.scale < 0 || column.scale > max_display_scale) return false;
  const auto scale = static_cast<UInt128>(column.scale);
  return holds_rows(column.representations, rows) &&
         all_values(column.representations, rows, [&](UInt128 shown) {
           return shown <= scale && scale - shown <= max_int128_exponent;
         });
}

bool texts_exist(const Column& column, std::uint64_t rows) {
  const auto is_text = [&](UInt128 offset) {
    const std::size_t length = column.type.fixed_length;
    return offset < column.texts.bytes.size() && column.texts.has_text_at(offset) &&
           (length == 0 || column.texts.at(offset).size() == length);
  };
  if (!column.coded) return all_values(column.values, rows, is_text);
  return std::all_of(column.dictionary.begin(), column.dictionary.end(), is_text) &&
         all_values(column.values, rows,
                    [size = column.dictionary.size()](UInt128 code) { return code < size; });
}

bool is_consistent(const Column& column, std::uint64_t rows) {
  if (column.type.kind > plan::Kind::text) return false;
  if (!column.representable) return true;
  if (!holds_rows(column.values, rows)) return false;
  if (column.type.kind == plan::Kind::interval) return holds_rows(column.representations, rows);
  if (column.type.kind == plan::Kind::numeric) return scales_fit(column, rows);
  return column.type.kind != plan::Kind::text || texts_exist(column, rows);
}

}  // namespace

bool is_consistent(const Batch& batch) {
  return std::all_of(batch.columns.begin(), batch.columns.end(),
                     [&](const Column& column) { return is_consistent(column, batch.rows); });
}

}  // namespace pg_gpu::column
