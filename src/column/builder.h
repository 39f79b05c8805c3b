#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "column/column.h"
#include "column/recent_texts.h"
#include "column/text_index.h"

namespace pg_gpu::column {

// A column with more distinct texts than this is not coded.
inline constexpr std::size_t max_coded_texts = 32768;

// Collects values, then packs them. Each append is for its own kinds alone, as in plan::Value.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(plan::Type type) : type_(type) {}

  plan::Type type() const { return type_; }

  void append_null();
  void append_integer(std::int64_t value) { values_.push_back(value); }
  void append_floating(double value);
  void append_decimal(plan::Decimal value);
  void append_interval(plan::Interval value);
  // A char(n) loses its trailing blanks. False if the batch is known to have had the text.
  bool append_text(std::string_view text);
  void append_unrepresentable();
  void mark_unrepresentable() { representable_ = false; }
  // This batch gets no dictionary. Its texts will take about `expected_bytes`.
  void stop_coding(std::size_t expected_bytes = 0);

  // About how much memory the values take so far, for ending a batch in time.
  std::size_t bytes() const;

  // Leaves the builder empty, ready for the next batch. Numerics that have more than
  // plan::max_numeric_digits at their common scale make the column unrepresentable.
  Column finish();

 private:
  struct WideDigits {
    std::size_t row;
    Int128 digits;
  };

  bool is_null(std::size_t row) const { return row < nulls_.size() && nulls_[row] != 0; }
  void note_scale(int scale);
  std::int64_t store_text(std::string_view text);
  void finish_numerics(Column& column) const;
  void finish_intervals(Column& column);
  void append_wide(Int128 value);
  std::vector<Int128> wide_values() const;
  void clear();

  plan::Type type_;
  bool representable_ = true;
  std::vector<std::int64_t> values_;
  std::vector<std::uint8_t> nulls_;  // Ends with the last NULL.

  // Most numeric columns have one scale and fit 64 bits, and cost no more than integers.
  struct ScaleRun {
    std::size_t first_row;
    int scale;
  };
  std::vector<ScaleRun> scale_runs_;
  std::vector<WideDigits> wide_digits_;                 // These rows hold 0 in `values_`.
  std::vector<std::int64_t> interval_representations_;  // Ends with the last value.

  bool coded_ = true;
  TextPool texts_;
  TextIndex text_index_;
  RecentTexts recent_texts_;
};

inline bool ColumnBuilder::append_text(std::string_view text) {
  const std::size_t bytes_before = texts_.bytes.size();
  const auto store = [&] { return store_text(text); };
  const bool may_be_recent = coded_ && text.size() <= RecentTexts::longest;
  values_.push_back(may_be_recent ? recent_texts_.find(text, store) : store());
  if (texts_.bytes.size() == bytes_before) return false;
  if (text_index_.offsets().size() > max_coded_texts) stop_coding();
  return true;
}

inline void ColumnBuilder::append_wide(Int128 value) {
  const auto narrow = static_cast<std::int64_t>(value);
  if (narrow != value) wide_digits_.push_back({values_.size(), value});
  values_.push_back(narrow == value ? narrow : 0);
}

inline void ColumnBuilder::append_decimal(plan::Decimal value) {
  if (scale_runs_.empty() || scale_runs_.back().scale != value.scale) note_scale(value.scale);
  append_wide(value.digits);
}

}  // namespace pg_gpu::column
