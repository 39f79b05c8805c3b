#include "codegen/dates.h"

#include <fmt/format.h>

#include <stdexcept>

#include "codegen/calendar.h"
#include "codegen/integers.h"
#include "kernels/calendar.h"

namespace pg_gpu::codegen {
namespace {

using plan::DateField;

constexpr Int128 minute_microseconds = 60'000'000;
constexpr Int128 hour_microseconds = 60 * minute_microseconds;

// Whole units since the first midnight there is. No such number is negative, so it rounds down.
Term units_elapsed(Block& block, const Term& timestamp, Int128 unit) {
  return divide(block, subtract(block, timestamp, literal(finite_timestamps.min)), literal(unit));
}

Term civil(Block& block, const Term& day, const char* field, Bounds bounds) {
  return block.define(bounds, fmt::format("civil_date({}).{}", day.text, field));
}

Term month_of(Block& block, const Term& day) { return civil(block, day, "month", {1, 12}); }

Term year_of(Block& block, const Term& day) {
  const auto year = [](Int128 days) {
    return kernel::civil_date(static_cast<kernel::i32>(days)).year;
  };
  return civil(block, day, "year", {year(day.bounds.min), year(day.bounds.max)});
}

Term quarters_before(Block& block, const Term& day) {
  return divide(block, subtract(block, month_of(block, day), literal(1)), literal(3));
}

// The first day there is was a Monday.
Term days_since_monday(Block& block, const Term& day, int shift = 0) {
  return remainder(block, subtract(block, day, literal(finite_dates.min - shift)), literal(7));
}

Term field_of_day(Block& block, DateField field, const Term& day) {
  switch (field) {
    case DateField::year: {
      const Term year = year_of(block, day);  // SQL has no year 0.
      return select(block, within(block, year, {1, widest.max}), year,
                    subtract(block, year, literal(1)));
    }
    case DateField::quarter: return add(block, quarters_before(block, day), literal(1));
    case DateField::month: return month_of(block, day);
    case DateField::day: return civil(block, day, "day", {1, 31});
    case DateField::day_of_week: return days_since_monday(block, day, 1);
    default: throw std::logic_error("a date has no such field");
  }
}

Term first_day(Block& block, DateField field, const Term& day) {
  if (field == DateField::day) return day;
  if (field == DateField::week) return subtract(block, day, days_since_monday(block, day));
  Term month = field == DateField::month ? month_of(block, day) : literal(1);
  if (field == DateField::quarter) {
    month = add(block, multiply(block, quarters_before(block, day), literal(3)), month);
  }
  return block.define({day.bounds.min - 365, day.bounds.max},
                      fmt::format("first_of_month({}, {})", year_of(block, day).text, month.text));
}

bool is_time(DateField field) { return field == DateField::hour || field == DateField::minute; }
Int128 unit_of(DateField field) {
  return field == DateField::hour ? hour_microseconds : minute_microseconds;
}

}  // namespace

Term day_of(Block& block, const Term& timestamp) {
  return add(block, units_elapsed(block, timestamp, day_microseconds), literal(timestamp_days.min));
}

Value date_part(Block& block, const plan::Expression& call, const Value& moment) {
  const Guard present(block, negation(moment.null));
  const auto field = static_cast<DateField>(call.index);
  const bool is_date = moment.type.kind == plan::Kind::date;
  const Term finite =
      require(block, moment.term, is_date ? finite_dates : finite_timestamps, kernel::too_wide);
  const Term part = is_time(field)
                        ? remainder(block, units_elapsed(block, finite, unit_of(field)),
                                    literal(field == DateField::hour ? 24 : 60))
                        : field_of_day(block, field, is_date ? finite : day_of(block, finite));
  return make_value(call.type, part, moment.null);
}

Value date_truncate(Block& block, const plan::Expression& call, const Value& timestamp) {
  const Guard present(block, negation(timestamp.null));
  const auto field = static_cast<DateField>(call.index);
  const Term finite = require(block, timestamp.term, finite_timestamps, kernel::too_wide);
  const Term start = is_time(field)
                         ? add(block,
                               multiply(block, units_elapsed(block, finite, unit_of(field)),
                                        literal(unit_of(field))),
                               literal(finite_timestamps.min))
                         : multiply(block, first_day(block, field, day_of(block, finite)),
                                    literal(day_microseconds));
  return make_value(call.type, require(block, start, finite_timestamps, kernel::out_of_range),
                    timestamp.null);
}

}  // namespace pg_gpu::codegen
