#include "codegen/expressions/casts.h"

#include "codegen/expressions/calendar.h"
#include "codegen/expressions/dates.h"
#include "codegen/expressions/numerics.h"
#include "codegen/ir/integers.h"
#include "device/failure.h"

namespace pg_gpu::codegen {
namespace {

using plan::Kind;

Term to_float(Block& block, const Term& term, Kind kind) {
  Term result = define_float(block, kind, term);
  if (term.word == Word::f64 && kind == Kind::float32) {
    block.fail_if(block.test(Op::narrowing_fails, {term, result}), kernel::out_of_range);
  }
  return result;
}

Term float_to_integer(Block& block, const Term& term, Bounds bounds) {
  const Operand rounded = block.compute(Op::round_half_even, {term});
  // The least integer is a power of two, and so exact as a float. A NaN fails both tests.
  const Flag high_enough =
      compare(block, rounded, plan::Function::greater_equal, literal(bounds.min));
  const Flag fits =
      block.both(high_enough, compare(block, rounded, plan::Function::less, literal(-bounds.min)));
  block.fail_if(negation(fits), kernel::out_of_range);
  return block.define(bounds, block.compute(Op::select, {fits, rounded, literal(0)}));
}

// The infinity of `kind` that has the sign of `term`.
Term infinity_like(Block& block, const Term& term, Kind kind) {
  const Bounds extremes = bounds_of_kind(kind);
  return select(block, compare(block, term, plan::Function::less, literal(0)),
                literal(extremes.min), literal(extremes.max));
}

Term date_to_timestamp(Block& block, const Term& date) {
  const Flag finite = within(block, date, finite_dates);
  const Guard when_finite(block, finite);
  const Term days = require(block, date, timestamp_days, kernel::out_of_range);
  const Term midnight = multiply(block, days, literal(day_microseconds));
  return select(block, finite, midnight, infinity_like(block, date, Kind::timestamp));
}

Term timestamp_to_date(Block& block, const Term& timestamp) {
  const Term date = day_of(block, assume(block, timestamp, finite_timestamps));
  const Flag finite = within(block, timestamp, finite_timestamps);
  return select(block, finite, date, infinity_like(block, timestamp, Kind::date));
}

Term converted(Block& block, const Value& value, Kind kind) {
  const Kind from = value.type.kind;
  if (plan::is_float(kind) && from == Kind::numeric) return numeric_to_float(block, value);
  if (plan::is_float(kind)) return to_float(block, value.term, kind);
  if (kind == Kind::timestamp) return date_to_timestamp(block, value.term);
  if (kind == Kind::date) return timestamp_to_date(block, value.term);
  if (plan::is_float(from)) {
    if (kind == Kind::numeric) throw device::unrepresentable("a float's digits are not measured");
    return float_to_integer(block, value.term, bounds_of_kind(kind));
  }
  const Term whole = from == Kind::numeric
                         ? round_numeric(block, value, plan::Rounding::nearest, 0).term
                         : stored_form(block, value);
  return require(block, whole, bounds_of_kind(kind), kernel::out_of_range);
}

}  // namespace

Value cast(Block& block, const Value& value, plan::Type type) {
  if (type.kind == value.type.kind) {
    Value same = value;
    same.type = type;
    return same;
  }
  const Guard present(block, negation(value.null));
  if (value.type.kind == Kind::timestamp && type.kind == Kind::int64) {
    const Flag infinite = negation(within(block, value.term, finite_timestamps));
    return make_value(type, time_of_day(block, assume(block, value.term, finite_timestamps)),
                      block.either(value.null, infinite));
  }
  return make_value(type, converted(block, value, type.kind), value.null);
}

}  // namespace pg_gpu::codegen
