#include "support/tables.h"

#include <fmt/format.h>

#include <algorithm>

#include "column/builder.h"
#include "kernels/numbers.h"

namespace pg_gpu::support {
namespace {

using plan::Kind;

void append(column::ColumnBuilder& builder, const plan::Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value))
    return builder.append_integer(*integer);
  if (const auto* number = std::get_if<double>(&value)) return builder.append_floating(*number);
  if (const auto* decimal = std::get_if<plan::Decimal>(&value))
    return builder.append_decimal(*decimal);
  if (const auto* interval = std::get_if<plan::Interval>(&value))
    return builder.append_interval(*interval);
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return builder.append_null();
  builder.append_text(*text);
}

plan::Value value_at(const column::Column& column, std::size_t row) {
  if (!column.values[row]) return plan::Null{};
  if (plan::is_float(column.type.kind)) return *column.floating(row);
  if (column.type.kind == Kind::numeric) return *column.decimal(row);
  if (column.type.kind == Kind::text) return std::string(*column.text(row));
  return *column.integer(row);
}

std::string printed(plan::Null /*null*/) { return "NULL"; }

std::string printed(plan::Decimal decimal) {
  const bool negative = decimal.digits < 0;
  std::string digits =
      fmt::format("{:0{}}", negative ? -decimal.digits : decimal.digits, decimal.scale + 1);
  if (decimal.scale != 0) digits.insert(digits.end() - decimal.scale, '.');
  return fmt::format("{}{}", negative ? "-" : "", digits);
}

std::string printed(plan::Interval interval) {
  return fmt::format("{} months {} days {} us", interval.months, interval.days,
                     interval.microseconds);
}

std::string printed(const auto& other) { return fmt::format("{}", other); }

}  // namespace

std::vector<plan::Type> MadeTable::types() const {
  std::vector<plan::Type> all;
  all.reserve(columns.size());
  for (const MadeColumn& column : columns) all.push_back(column.type);
  return all;
}

column::Batch MadeTable::batch(std::int64_t first, std::int64_t count) const {
  column::Batch made{static_cast<std::uint64_t>(count), {}};
  for (const MadeColumn& column : columns) {
    column::ColumnBuilder builder(column.type);
    for (std::int64_t row = first; row < first + count; ++row) append(builder, column.value(row));
    made.columns.push_back(builder.finish());
  }
  return made;
}

std::int64_t scatter(std::int64_t row, std::int64_t bound, std::uint64_t seed) {
  return static_cast<std::int64_t>(UInt128{kernel::mix(kernel::mix(1, seed), row)} * bound >> 64);
}

std::string line_of(const std::vector<plan::Value>& row) {
  std::string line;
  for (const plan::Value& value : row) {
    if (&value != row.data()) line += '|';
    line += std::visit([](const auto& each) { return printed(each); }, value);
  }
  return line;
}

Lines lines_of(const column::Batch& batch) {
  Lines lines;
  std::vector<plan::Value> values(batch.columns.size());
  for (std::size_t row = 0; row < batch.rows; ++row) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = value_at(batch.columns[i], row);
    lines.push_back(line_of(values));
  }
  return lines;
}

Lines sorted(Lines lines) {
  std::sort(lines.begin(), lines.end());
  return lines;
}

}  // namespace pg_gpu::support
