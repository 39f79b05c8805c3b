#include "codegen/expressions/timestamps.h"

#include "codegen/expressions/calendar.h"
#include "codegen/expressions/dates.h"
#include "codegen/expressions/intervals.h"
#include "codegen/expressions/lower.h"
#include "codegen/expressions/zone.h"
#include "codegen/ir/integers.h"

namespace pg_gpu::codegen {
namespace {

using plan::DateField;
using plan::Function;
using plan::Kind;

constexpr Int128 days_since_1970 = 10'957;
constexpr int microsecond_digits = 6;

// A field as `extract` gives it, and the float that `date_part` gives, if that is not its digits.
struct Field {
  Term digits;
  int scale = 0;
  std::optional<Operand> as_float = {};
};

Operand in_seconds(Block& block, const Term& microseconds) {
  return float_quotient(block, microseconds, literal(second_microseconds));
}

Field field_of_time(Block& block, DateField field, const Term& time) {
  if (field == DateField::hour) return {divide(block, time, literal(hour_microseconds))};
  if (field == DateField::minute) {
    return {remainder(block, divide(block, time, literal(minute_microseconds)), literal(60))};
  }
  const Term rest = remainder(block, time, literal(minute_microseconds));
  const Term second = literal(second_microseconds);
  return {rest, microsecond_digits,
          block.compute(Op::add, {divide(block, rest, second),
                                  in_seconds(block, remainder(block, rest, second))})};
}

Field field_of_interval(Block& block, DateField field, const IntervalParts& parts) {
  if (plan::is_time_of_day(field)) return field_of_time(block, field, parts.microseconds);
  if (field == DateField::day) return {parts.days};
  const Term years = divide(block, parts.months, literal(12));
  const Term months = remainder(block, parts.months, literal(12));
  if (field != DateField::epoch) return {field == DateField::year ? years : months};
  constexpr Int128 day_seconds = day_microseconds / second_microseconds;
  Field epoch{parts.microseconds, microsecond_digits, in_seconds(block, parts.microseconds)};
  for (const auto& [count, seconds] : {std::pair(years, day_seconds * 1461 / 4),
                                       {months, day_seconds * 30},
                                       {parts.days, day_seconds}}) {
    epoch.digits =
        add(block, epoch.digits, multiply(block, count, literal(seconds * second_microseconds)));
    const Operand more =
        block.compute(Op::multiply, {float_literal(static_cast<double>(seconds)), count});
    epoch.as_float = block.compute(Op::add, {*epoch.as_float, more});
  }
  return epoch;
}

Field field_of_date(Block& block, DateField field, const Term& day) {
  if (field != DateField::epoch) return {field_of_day(block, field, day)};
  return {multiply(block, add(block, day, literal(days_since_1970)),
                   literal(day_microseconds / second_microseconds))};
}

Field field_of_timestamp(Block& block, DateField field, const Term& timestamp) {
  if (plan::is_time_of_day(field))
    return field_of_time(block, field, time_of_day(block, timestamp));
  if (field != DateField::epoch) return field_of_date(block, field, day_of(block, timestamp));
  // In its last thirty years, PostgreSQL computes it otherwise.
  const Term epoch =
      require(block, add(block, timestamp, literal(days_since_1970 * day_microseconds)),
              {widest.min, bounds_of<std::int64_t>.max - 1}, kernel::too_wide);
  return {epoch, microsecond_digits, in_seconds(block, epoch)};
}

Value value_of(Block& block, const Field& field, plan::Type type, const Flag& null) {
  if (type.kind != Kind::numeric)
    return make_value(type, define_float(block, type.kind, field.as_float.value_or(field.digits)),
                      null);
  Value value = make_value(type, field.digits, null);
  value.scale = field.scale;
  value.representation = literal(field.scale);
  return value;
}

// PostgreSQL adds the months and the days on the zone's clocks, one after the other.
Term shifted(Block& block, Term time, const IntervalParts& parts, const Zone& zone) {
  const auto move = [&](const Term& amount, Term (*later)(Block&, const Term&, const Term&)) {
    const Flag moves = negation(within(block, amount, {0, 0}));
    if (moves == never) return;
    const Guard when_moving(block, moves);
    const Term local = zone.to_local(time);
    const Term day = require(block, later(block, day_of(block, local), amount), timestamp_days,
                             kernel::out_of_range);
    const Term midnight = multiply(block, day, literal(day_microseconds));
    time = select(block, moves, zone.to_universal(add(block, midnight, time_of_day(block, local))),
                  time);
  };
  move(parts.months, months_later);
  move(parts.days, add);
  return add(block, time, parts.microseconds);
}

// Less than a day keeps the offset that the time has.
Term truncated_in(Block& block, const Zone& zone, DateField field, const Term& time) {
  const Term local = zone.to_local(time);
  Term start =
      require(block, truncated(block, field, local), finite_timestamps, kernel::out_of_range);
  if (local == time) return start;
  if (!plan::is_time_of_day(field)) return zone.to_universal(start);
  return subtract(block, time,
                  assume(block, subtract(block, local, start), {0, hour_microseconds}));
}

Term binned(Block& block, const Term& time, const Value& stride, const Term& origin) {
  require(block, parts_of(block, stride).months, {0, 0}, kernel::out_of_range);
  const Term step =
      require(block, stride.term, {1, bounds_of<std::int64_t>.max}, kernel::out_of_range);
  // Near the limits of 64 bits PostgreSQL reports an overflow, sooner or later by its version.
  constexpr Bounds safe{-(Int128{1} << 61), Int128{1} << 61};
  require(block, step, safe, kernel::out_of_range);
  const Term elapsed =
      subtract(block, time, require(block, origin, finite_timestamps, kernel::out_of_range));
  const Term rest = remainder(block, require(block, elapsed, safe, kernel::out_of_range), step);
  const Term excess =
      select(block, within(block, rest, {widest.min, -1}), add(block, rest, step), rest);
  return subtract(block, time, excess);
}

Term of_finite(Block& block, const plan::Expression& call, const Term& time,
               const std::vector<Value>& others, const Zone& zone) {
  switch (call.function) {
    case Function::local_time: return zone.to_local(time);
    case Function::universal_time: return zone.to_universal(time);
    case Function::date_truncate:
      return truncated_in(block, zone, static_cast<DateField>(call.index), time);
    case Function::date_bin: return binned(block, time, others.at(0), others.at(1).term);
    default: return shifted(block, time, parts_of(block, others.at(0)), zone);
  }
}

}  // namespace

Value lower_date_part(Scope& scope, const plan::Expression& call) {
  Block& block = scope.block;
  const Value moment = lower(scope, call.arguments.at(0));
  const auto field = static_cast<DateField>(call.index);
  const Kind kind = moment.type.kind;
  Guard counted(block, negation(moment.null));
  if (kind != Kind::date && kind != Kind::timestamp) {
    const IntervalParts parts = kind == Kind::interval
                                    ? parts_of(block, moment)
                                    : IntervalParts{literal(0), literal(0), moment.term};
    return value_of(block, field_of_interval(block, field, parts), call.type, moment.null);
  }
  const Bounds range = kind == Kind::date ? finite_dates : finite_timestamps;
  const Flag finite = within(block, moment.term, range);
  counted.narrow(finite);
  const auto field_of = kind == Kind::date ? field_of_date : field_of_timestamp;
  Value value = value_of(block, field_of(block, field, assume(block, moment.term, range)),
                         call.type, moment.null);
  if (finite == always) return value;
  // Of an infinity, the fields that only ever grow are infinite, and the others NULL.
  if (field != DateField::year && field != DateField::iso_year && field != DateField::epoch) {
    return value.with(value.term, block.either(moment.null, negation(finite)));
  }
  Term infinity = select(block, compare(block, moment.term, Function::less, literal(0)),
                         literal(-plan::infinite_digits), literal(plan::infinite_digits));
  if (call.type.kind != Kind::numeric)
    infinity = define_float(block, call.type.kind, block.compute(Op::stand_in, {infinity}));
  return value.with(select(block, finite, value.term, infinity), value.null);
}

Value lower_timestamp(Scope& scope, const plan::Expression& call) {
  Block& block = scope.block;
  const Value time = lower(scope, call.arguments.at(0));
  Flag null = time.null;
  std::vector<Value> others;
  std::string_view changes;
  std::optional<Value> changes_by_row;
  for (const plan::Expression& argument : std::span(call.arguments).subspan(1)) {
    if (argument.type.kind != Kind::text) {
      null = block.either(null, others.emplace_back(lower(scope, argument)).null);
    } else if (argument.function != Function::parameter) {
      null = block.either(null, changes_by_row.emplace(lower(scope, argument)).null);
    } else if (const auto* zone =
                   std::get_if<std::string>(&scope.environment.parameter(argument.index))) {
      changes = *zone;
    } else {
      null = always;
    }
  }
  Guard counted(block, negation(null));
  if (call.function == Function::subtract) others.at(0) = negated_interval(block, others.at(0));
  const Flag finite = within(block, time.term, finite_timestamps);
  counted.narrow(finite);
  const Term result =
      of_finite(block, call, assume(block, time.term, finite_timestamps), others,
                changes_by_row ? Zone(scope, *changes_by_row) : Zone(scope, changes));
  return make_value(
      call.type,
      select(block, finite, require(block, result, finite_timestamps, kernel::out_of_range),
             time.term),
      null);
}

}  // namespace pg_gpu::codegen
