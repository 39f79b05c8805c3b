#include "codegen/expressions/dates.h"

#include <stdexcept>

#include "codegen/expressions/calendar.h"
#include "codegen/ir/integers.h"
#include "kernels/calendar.h"

namespace pg_gpu::codegen {
namespace {

using plan::DateField;

// Whole units since the first midnight there is. No such number is negative, so it rounds down.
Term units_elapsed(Block& block, const Term& timestamp, Int128 unit) {
  return divide(block, subtract(block, timestamp, literal(finite_timestamps.min)), literal(unit));
}

Term month_of(Block& block, const Term& day) { return block.define({1, 12}, Op::month_of, {day}); }

Term year_of(Block& block, const Term& day) {
  const auto year = [](Int128 days) {
    return kernel::civil_date(static_cast<kernel::i32>(days)).year;
  };
  return block.define({year(day.bounds.min), year(day.bounds.max)}, Op::year_of, {day});
}

Term quarters_before(Block& block, const Term& day) {
  return divide(block, subtract(block, month_of(block, day), literal(1)), literal(3));
}

// The first day there is was a Monday.
Term days_since_monday(Block& block, const Term& day, int shift = 0) {
  return remainder(block, subtract(block, day, literal(finite_dates.min - shift)), literal(7));
}

Term first_of_month(Block& block, const Term& year, const Term& month) {
  const auto day = [](Int128 of_year, Int128 of_month) {
    return kernel::first_of_month(static_cast<kernel::i32>(of_year),
                                  static_cast<kernel::i32>(of_month));
  };
  return block.define(
      {day(year.bounds.min, month.bounds.min), day(year.bounds.max, month.bounds.max)},
      Op::first_of_month, {year, month});
}

// SQL has no year 0.
Term shown_year(Block& block, const Term& day) {
  const Term year = year_of(block, day);
  return select(block, within(block, year, {1, widest.max}), year,
                subtract(block, year, literal(1)));
}

Term days_since_new_year(Block& block, const Term& day) {
  const Term new_year = first_of_month(block, year_of(block, day), literal(1));
  return assume(block, subtract(block, day, new_year), {0, 365});
}

// A week belongs to the year of its Thursday.
Term thursday_of(Block& block, const Term& day) {
  return add(block, subtract(block, day, days_since_monday(block, day)), literal(3));
}

Term first_day(Block& block, DateField field, const Term& day) {
  if (field == DateField::day) return day;
  if (field == DateField::week) return subtract(block, day, days_since_monday(block, day));
  Term month = field == DateField::month ? month_of(block, day) : literal(1);
  if (field == DateField::quarter) {
    month = add(block, multiply(block, quarters_before(block, day), literal(3)), month);
  }
  return assume(block, first_of_month(block, year_of(block, day), month),
                {widest.min, day.bounds.max});
}

}  // namespace

Term day_of(Block& block, const Term& timestamp) {
  return add(block, units_elapsed(block, timestamp, day_microseconds), literal(timestamp_days.min));
}

Term time_of_day(Block& block, const Term& timestamp) {
  const Term midnight = multiply(block, day_of(block, timestamp), literal(day_microseconds));
  return assume(block, subtract(block, timestamp, midnight), {0, day_microseconds - 1});
}

Term field_of_day(Block& block, DateField field, const Term& day) {
  const auto from_one = [&](const Term& count) { return add(block, count, literal(1)); };
  switch (field) {
    case DateField::year: return shown_year(block, day);
    case DateField::iso_year: return shown_year(block, thursday_of(block, day));
    case DateField::quarter: return from_one(quarters_before(block, day));
    case DateField::month: return month_of(block, day);
    case DateField::week:
      return from_one(
          divide(block, days_since_new_year(block, thursday_of(block, day)), literal(7)));
    case DateField::day: return block.define({1, 31}, Op::day_of_month, {day});
    case DateField::day_of_week: return days_since_monday(block, day, 1);
    case DateField::iso_day_of_week: return from_one(days_since_monday(block, day));
    case DateField::day_of_year: return from_one(days_since_new_year(block, day));
    default: throw std::logic_error("a date has no such field");
  }
}

Term truncated(Block& block, DateField field, const Term& timestamp) {
  if (!plan::is_time_of_day(field)) {
    return multiply(block, first_day(block, field, day_of(block, timestamp)),
                    literal(day_microseconds));
  }
  const Int128 unit = field == DateField::hour     ? hour_microseconds
                      : field == DateField::minute ? minute_microseconds
                                                   : second_microseconds;
  return add(block, multiply(block, units_elapsed(block, timestamp, unit), literal(unit)),
             literal(finite_timestamps.min));
}

Term months_later(Block& block, const Term& day, const Term& months) {
  constexpr Bounds months_of_timestamps{12, Int128{294'277 - kernel::first_year} * 12};
  const Term years = subtract(block, year_of(block, day), literal(kernel::first_year + 1));
  const Term own = add(block, multiply(block, years, literal(12)), month_of(block, day));
  const Term wanted =
      require(block, add(block, own, months), months_of_timestamps, kernel::out_of_range);
  const auto start_of = [&](int later) {
    const Term month = add(block, wanted, literal(11 + later));
    const Term year = add(block, divide(block, month, literal(12)), literal(kernel::first_year));
    return first_of_month(block, year,
                          add(block, remainder(block, month, literal(12)), literal(1)));
  };
  const Term same_day = add(block, start_of(0), field_of_day(block, DateField::day, day));
  return subtract(block, lesser_of(block, same_day, start_of(1)), literal(1));
}

}  // namespace pg_gpu::codegen
