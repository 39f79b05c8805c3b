#include "codegen/expressions/arithmetic.h"

#include "codegen/expressions/calendar.h"
#include "codegen/expressions/intervals.h"
#include "codegen/expressions/numerics.h"
#include "codegen/ir/integers.h"
#include "device/failure.h"

namespace pg_gpu::codegen {
namespace {

using plan::Function;
using plan::Kind;

Term float_arithmetic(Block& block, Function function, Kind kind, const Term& left,
                      const Term& right) {
  Op op = function == Function::add ? Op::add : Op::subtract;
  Op check = Op::sum_fails;
  if (function == Function::multiply) {
    op = Op::multiply;
    check = Op::product_fails;
  } else if (function == Function::divide) {
    op = Op::divide;
    check = Op::quotient_fails;
    const Flag is_number = compare(block, left, Function::equal, left);
    block.fail_if(block.both(is_zero(block, right), is_number), kernel::division_by_zero);
  }
  Term result = define_float(block, kind, block.compute(op, {left, right}));
  block.fail_if(block.test(check, {left, right, result}), kernel::out_of_range);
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

Value interval_arithmetic(Block& block, Function function, const Value& left, const Value& right) {
  if (left.type.kind == Kind::timestamp) return interval_between(block, left.term, right.term);
  return sum_of_intervals(block, left,
                          function == Function::add ? right : negated_interval(block, right));
}

Op float_operation(const plan::Expression& call) {
  if (call.function == Function::negate) return Op::negate;
  if (call.function == Function::absolute) return Op::magnitude;
  if (call.function == Function::square_root) return Op::square_root;
  switch (static_cast<plan::Rounding>(call.index)) {
    case plan::Rounding::nearest: return Op::round_half_even;
    case plan::Rounding::down: return Op::round_down;
    case plan::Rounding::up: return Op::round_up;
    default: return Op::round_to_zero;
  }
}

}  // namespace

Value binary_arithmetic(Block& block, const plan::Expression& call, const Value& left,
                        const Value& right) {
  const Flag null = block.either(left.null, right.null);
  const Guard present(block, negation(null));
  const Kind kind = call.type.kind;
  if (plan::has_representations(kind)) {
    Value result = kind == Kind::numeric ? numeric_arithmetic(block, call.function, left, right)
                                         : interval_arithmetic(block, call.function, left, right);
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
  const Term& term = value.term;
  if (plan::is_float(kind)) {
    if (call.function == Function::square_root) {
      block.fail_if(compare(block, term, Function::less, literal(0)), kernel::out_of_range);
    }
    return value.with(define_float(block, kind, block.compute(float_operation(call), {term})),
                      value.null);
  }
  if (kind == Kind::interval) {
    const Value negated = negated_interval(block, value);
    return negated.with(negated.term, value.null);
  }
  if (call.function == Function::square_root) {
    throw device::unrepresentable("the root of a numeric, whose bounds were not measured");
  }
  const bool negates = call.function == Function::negate;
  if (kind == Kind::numeric) {
    return value.with(negates ? negated_numeric(block, value) : magnitude(block, term), value.null);
  }
  const Term result = negates ? subtract(block, literal(0), term) : magnitude(block, term);
  return value.with(require(block, result, bounds_of_kind(kind), kernel::out_of_range), value.null);
}

}  // namespace pg_gpu::codegen
