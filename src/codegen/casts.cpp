#include "codegen/casts.h"

#include <fmt/format.h>

#include <stdexcept>

#include "codegen/calendar.h"
#include "codegen/dates.h"
#include "codegen/integers.h"

namespace pg_gpu::codegen {
namespace {

using plan::Kind;

Term to_float(Block& block, const Term& term, Kind kind) {
  Term result = define_float(block, kind, term.text);
  if (term.word == Word::f64 && kind == Kind::float32) {
    block.fail_if(block.test(fmt::format("narrowing_fails({}, {})", term.text, result.text)),
                  kernel::out_of_range);
  }
  return result;
}

Term float_to_integer(Block& block, const Term& term, Bounds bounds) {
  const Term rounded = define_float(block, Kind::float64, "round_half_even(" + term.text + ")");
  // The least integer is a power of two, and so exact as a float. A NaN fails both tests.
  const Flag fits = block.test(
      fmt::format("{0} >= f64({1}) && {0} < -f64({1})", rounded.text, literal(bounds.min).text));
  block.fail_if(negation(fits), kernel::out_of_range);
  return block.define(bounds, fmt::format("{} ? {} : 0", fits, rounded.text));
}

// Halves round away from zero.
Term round_to_integer(Block& block, const Value& value) {
  if (value.scale == 0) return stored_form(block, value);
  const Int128 unit = scale_factor(value.scale);
  const Flag negative = compare(block, value.term, "<", literal(0));
  const Term half = select(block, negative, literal(-unit / 2), literal(unit / 2));
  return divide(block, add(block, value.term, half), literal(unit));
}

// The infinity of `kind` that has the sign of `term`.
Term infinity_like(Block& block, const Term& term, Kind kind) {
  const Bounds extremes = bounds_of_kind(kind);
  return select(block, compare(block, term, "<", literal(0)), literal(extremes.min),
                literal(extremes.max));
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
  const bool has_float = plan::is_float(kind) || plan::is_float(value.type.kind);
  if (has_float && (kind == Kind::numeric || value.type.kind == Kind::numeric)) {
    throw std::logic_error("a cast between numeric and float");
  }
  if (plan::is_float(kind)) return to_float(block, value.term, kind);
  if (kind == Kind::timestamp) return date_to_timestamp(block, value.term);
  if (kind == Kind::date) return timestamp_to_date(block, value.term);
  if (plan::is_float(value.type.kind)) {
    return float_to_integer(block, value.term, bounds_of_kind(kind));
  }
  return require(block, round_to_integer(block, value), bounds_of_kind(kind), kernel::out_of_range);
}

}  // namespace

Value cast(Block& block, const Value& value, plan::Type type) {
  if (type.kind == value.type.kind) {
    Value same = value;
    same.type = type;
    return same;
  }
  const Guard present(block, negation(value.null));
  return make_value(type, converted(block, value, type.kind), value.null);
}

}  // namespace pg_gpu::codegen
