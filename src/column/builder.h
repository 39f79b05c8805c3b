#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "column/column.h"

namespace pg_gpu::column {

// A column with more distinct texts than this is not coded.
inline constexpr std::size_t max_coded_texts = 32768;

// Collects values, then packs them. Each append is for its own kinds alone, as in plan::Value.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(plan::Type type);

  plan::Type type() const { return type_; }

  void append_null();
  void append_integer(std::int64_t value);
  void append_floating(double value);
  void append_decimal(plan::Decimal value);
  void append_text(std::string_view text);  // A char(n) comes without its trailing blanks.
  void append_unrepresentable();

  // About how much memory the values take so far, for ending a batch in time.
  std::size_t bytes() const;

  // Leaves the builder empty, ready for the next batch. Numerics that have more than
  // plan::max_numeric_digits at their common scale make the column unrepresentable.
  Column finish();

 private:
  plan::Type type_;
};

}  // namespace pg_gpu::column
