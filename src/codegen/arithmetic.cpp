#include "codegen/arithmetic.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/calendar.h"
#include "codegen/integers.h"

namespace pg_gpu::codegen {
namespace {

using plan::Function;
using plan::Kind;

Term float_arithmetic(Block& block, Function function, Kind kind, const Term& left,
                      const Term& right) {
  const char* symbol = function == Function::add ? "+" : "-";
  const char* check = "sum_fails";
  if (function == Function::multiply) {
    symbol = "*";
    check = "product_fails";
  } else if (function == Function::divide) {
    symbol = "/";
    check = "quotient_fails";
    block.fail_if(block.test(fmt::format("{} == 0 && !is_nan({})", right.text, left.text)),
                  kernel::division_by_zero);
  }
  Term result = define_float(block, kind, fmt::format("{} {} {}", left.text, symbol, right.text));
  block.fail_if(
      block.test(fmt::format("{}({}, {}, {})", check, left.text, right.text, result.text)),
      kernel::out_of_range);
  return result;
}

Term integer_arithmetic(Block& block, Function function, const Term& left, const Term& right) {
  switch (function) {
    case Function::add: return add(block, left, right);
    case Function::subtract: return subtract(block, left, right);
    case Function::multiply: return multiply(block, left, right);
    default: break;
  }
  block.fail_if(within(block, right, {0, 0}), kernel::division_by_zero);
  return function == Function::divide ? divide(block, left, right) : remainder(block, left, right);
}

// A sum shows as many decimals as its longer operand, and a product as both together.
Term display_scale_of(Block& block, bool product, const Term& left, const Term& right) {
  const auto combine = [&](Int128 a, Int128 b) { return product ? a + b : std::max(a, b); };
  const Bounds bounds{combine(left.bounds.min, right.bounds.min),
                      combine(left.bounds.max, right.bounds.max)};
  if (bounds.is_point()) return literal(bounds.min);
  return block.define(bounds, product
                                  ? fmt::format("{} + {}", left.text, right.text)
                                  : fmt::format("{0} > {1} ? {0} : {1}", left.text, right.text));
}

Value numeric_arithmetic(Block& block, Function function, const Value& left, const Value& right) {
  const bool product = function == Function::multiply;
  Value result = make_value({Kind::numeric}, {}, never);
  result.scale = product ? left.scale + right.scale : std::max(left.scale, right.scale);
  scale_factor(result.scale);
  const Term left_digits = product ? left.term : digits_at(block, left, result.scale);
  const Term right_digits = product ? right.term : digits_at(block, right, result.scale);
  result.term = require(block, integer_arithmetic(block, function, left_digits, right_digits),
                        bounds_of_kind(Kind::numeric), kernel::too_wide);
  result.display_scale = display_scale_of(block, product, left.display_scale, right.display_scale);
  return result;
}

// An infinite date stays as it is.
Term shift_date(Block& block, Function function, const Term& date, const Term& days) {
  const Flag finite = within(block, date, finite_dates);
  const Guard when_finite(block, finite);
  const Term shifted = integer_arithmetic(block, function, date, days);
  return select(block, finite, require(block, shifted, finite_dates, kernel::out_of_range), date);
}

Term days_between(Block& block, const Term& later, const Term& earlier) {
  const Term end = require(block, later, finite_dates, kernel::out_of_range);
  return subtract(block, end, require(block, earlier, finite_dates, kernel::out_of_range));
}

}  // namespace

Value binary_arithmetic(Block& block, const plan::Expression& call, const Value& left,
                        const Value& right) {
  const Flag null = block.either(left.null, right.null);
  const Guard present(block, negation(null));
  const Kind kind = call.type.kind;
  if (kind == Kind::numeric) {
    Value result = numeric_arithmetic(block, call.function, left, right);
    result.null = null;
    return result;
  }
  Term term;
  if (plan::is_float(kind)) {
    term = float_arithmetic(block, call.function, kind, left.term, right.term);
  } else if (kind == Kind::date) {
    term = left.type.kind == Kind::date ? shift_date(block, call.function, left.term, right.term)
                                        : shift_date(block, call.function, right.term, left.term);
  } else if (left.type.kind == Kind::date) {
    term = days_between(block, left.term, right.term);
  } else {
    term = require(block, integer_arithmetic(block, call.function, left.term, right.term),
                   bounds_of_kind(kind), kernel::out_of_range);
  }
  return make_value(call.type, term, null);
}

Value unary_arithmetic(Block& block, const plan::Expression& call, const Value& value) {
  const Guard present(block, negation(value.null));
  const Kind kind = call.type.kind;
  const bool negate = call.function == Function::negate;
  if (plan::is_float(kind)) {
    const char* function = negate ? "-" : "magnitude";
    return value.with(define_float(block, kind, fmt::format("{}({})", function, value.term.text)),
                      value.null);
  }
  Term term = subtract(block, literal(0), value.term);
  if (!negate) {
    term = select(block, compare(block, value.term, "<", literal(0)), term, value.term);
    term = assume(block, term, {0, widest.max});
  }
  return value.with(require(block, term, bounds_of_kind(kind), kernel::out_of_range), value.null);
}

}  // namespace pg_gpu::codegen
