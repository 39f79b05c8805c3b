#include "codegen/expressions/intervals.h"

#include "codegen/expressions/calendar.h"
#include "codegen/ir/integers.h"

namespace pg_gpu::codegen {
namespace {

using plan::Interval;

constexpr Int128 month_unit = Int128{1} << Interval::day_bits;

Term calendar_span(Block& block, const Term& months, const Term& days) {
  const Term all_days = add(block, multiply(block, months, literal(Interval::month_days)), days);
  return multiply(block, all_days, literal(day_microseconds));
}

Value interval(const Term& span, const Term& representation) {
  Value value = make_value({plan::Kind::interval}, span, never);
  value.representation = representation;
  return value;
}

}  // namespace

IntervalParts parts_of(Block& block, const Value& interval) {
  const Term months = high_bits(block, add(block, interval.representation, literal(month_unit / 2)),
                                Interval::day_bits);
  const Term rest =
      subtract(block, interval.representation, multiply(block, months, literal(month_unit)));
  const Term days = assume(block, rest, bounds_of<std::int32_t>);
  const Term time = subtract(block, interval.term, calendar_span(block, months, days));
  return {months, days, assume(block, time, bounds_of<std::int64_t>)};
}

Value interval_of(Block& block, const IntervalParts& parts) {
  const Term months = require(block, parts.months, {-Interval::max_months, Interval::max_months},
                              kernel::out_of_range);
  const Term days = require(block, parts.days, bounds_of<std::int32_t>, kernel::out_of_range);
  const Term time =
      require(block, parts.microseconds, bounds_of<std::int64_t>, kernel::out_of_range);
  const Term span = add(block, calendar_span(block, months, days), time);
  return interval(span, add(block, multiply(block, months, literal(month_unit)), days));
}

Value negated_interval(Block& block, const Value& interval) {
  const auto [months, days, time] = parts_of(block, interval);
  const auto negated = [&](const Term& part) { return subtract(block, literal(0), part); };
  return interval_of(block, {negated(months), negated(days), negated(time)});
}

Value sum_of_intervals(Block& block, const Value& left, const Value& right) {
  const IntervalParts first = parts_of(block, left);
  const IntervalParts second = parts_of(block, right);
  return interval_of(block,
                     {add(block, first.months, second.months), add(block, first.days, second.days),
                      add(block, first.microseconds, second.microseconds)});
}

Value interval_between(Block& block, const Term& later, const Term& earlier) {
  const Term end = require(block, later, finite_timestamps, kernel::out_of_range);
  const Term start = require(block, earlier, finite_timestamps, kernel::out_of_range);
  const Term span =
      require(block, subtract(block, end, start), bounds_of<std::int64_t>, kernel::out_of_range);
  return interval(span, divide(block, span, literal(day_microseconds)));
}

}  // namespace pg_gpu::codegen
