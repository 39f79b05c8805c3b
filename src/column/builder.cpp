#include "column/builder.h"

#include <algorithm>
#include <utility>

namespace pg_gpu::column {
namespace {

template <typename Element>
std::size_t bytes_of(const std::vector<Element>& elements) {
  return elements.size() * sizeof(Element);
}

// Multiplies by 10^exponent, unless that makes too many digits.
bool rescale(std::span<Int128> digits, int exponent) {
  const Int128 factor = plan::power_of_ten(exponent);
  const Int128 limit = plan::power_of_ten(plan::max_numeric_digits - exponent);
  for (Int128& value : digits) {
    if (!plan::is_finite(value)) continue;
    if (value >= limit || value <= -limit) return false;
    value *= factor;
  }
  return true;
}

}  // namespace

void ColumnBuilder::append_null() {
  nulls_.resize(values_.size());
  nulls_.push_back(1);
  values_.push_back(0);
}

void ColumnBuilder::append_floating(double value) {
  values_.push_back(ordered_bits(value, type_.kind));
}

void ColumnBuilder::append_interval(plan::Interval value) {
  interval_representations_.resize(values_.size() + 1, value.representation());
  append_wide(value.span());
}

std::int64_t ColumnBuilder::store_text(std::string_view text) {
  if (type_.padded_length != 0) text = text.substr(0, text.find_last_not_of(' ') + 1);
  return coded_ ? text_index_.add(text, texts_) : static_cast<std::int64_t>(texts_.append(text));
}

void ColumnBuilder::append_unrepresentable() {
  representable_ = false;
  values_.push_back(0);
}

std::size_t ColumnBuilder::bytes() const {
  return bytes_of(values_) + bytes_of(nulls_) + bytes_of(scale_runs_) + bytes_of(wide_digits_) +
         bytes_of(interval_representations_) + texts_.bytes.size() + text_index_.bytes();
}

Column ColumnBuilder::finish() {
  if (!nulls_.empty()) nulls_.resize(values_.size());
  Column column;
  column.type = type_;
  if (!representable_) {
    column.representable = false;
  } else if (type_.kind == plan::Kind::numeric) {
    finish_numerics(column);
  } else if (type_.kind == plan::Kind::interval) {
    finish_intervals(column);
  } else {
    column.values = pack(values_, nulls_);
    column.coded = type_.kind == plan::Kind::text && coded_;
    column.texts = std::move(texts_);
    column.dictionary = text_index_.offsets();
  }
  clear();
  return column;
}

// The first run also takes the NULLs before it.
void ColumnBuilder::note_scale(int scale) {
  if (scale < 0 || scale > plan::max_numeric_digits) representable_ = false;
  scale_runs_.push_back({scale_runs_.empty() ? 0 : values_.size(), scale});
}

// Rows so far go on sharing the texts that they have in common.
void ColumnBuilder::stop_coding(std::size_t expected_bytes) {
  if (!coded_ || type_.kind != plan::Kind::text) return;
  for (std::size_t row = 0; row < values_.size(); ++row) {
    if (is_null(row)) continue;
    values_[row] = static_cast<std::int64_t>(text_index_.offsets()[values_[row]]);
  }
  texts_.bytes.reserve(expected_bytes);
  text_index_ = {};
  coded_ = false;
}

std::vector<Int128> ColumnBuilder::wide_values() const {
  std::vector<Int128> values(values_.begin(), values_.end());
  for (const WideDigits& wide : wide_digits_) values[wide.row] = wide.digits;
  return values;
}

void ColumnBuilder::finish_intervals(Column& column) {
  column.values = wide_digits_.empty() ? pack(values_, nulls_) : pack(wide_values(), nulls_);
  const std::int64_t last =
      interval_representations_.empty() ? 0 : interval_representations_.back();
  interval_representations_.resize(values_.size(), last);
  column.representations = pack(interval_representations_, {});
}

void ColumnBuilder::finish_numerics(Column& column) const {
  int scale = 0;
  for (const ScaleRun& run : scale_runs_) scale = std::max(scale, run.scale);
  if (scale_runs_.size() <= 1 && wide_digits_.empty()) {
    column.values = pack(values_, nulls_);
    column.scale = scale;
    column.representations.range = {scale, scale, false};
    return;
  }

  std::vector<Int128> digits = wide_values();
  std::vector<std::int64_t> representations;
  representations.reserve(digits.size());
  for (std::size_t i = 0; i < scale_runs_.size(); ++i) {
    const ScaleRun& run = scale_runs_[i];
    const std::size_t end =
        i + 1 < scale_runs_.size() ? scale_runs_[i + 1].first_row : digits.size();
    representations.resize(end, run.scale);
    if (!rescale({&digits[run.first_row], end - run.first_row}, scale - run.scale)) {
      column.representable = false;
      return;
    }
  }
  column.values = pack(digits, nulls_);
  column.scale = scale;
  column.representations = pack(representations, {});
}

// Keeps the values' memory: touching fresh pages would cost the next batch more than filling them.
void ColumnBuilder::clear() {
  std::vector<std::int64_t> values = std::move(values_);
  values.clear();
  *this = ColumnBuilder(type_);
  values_ = std::move(values);
}

}  // namespace pg_gpu::column
