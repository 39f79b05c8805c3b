#include "codegen/expressions/numerics.h"

#include <algorithm>
#include <cfloat>

#include "codegen/ir/integers.h"
#include "device/failure.h"
#include "kernels/numerics.h"

namespace pg_gpu::codegen {
namespace {

using plan::Function;
using plan::Rounding;

static_assert(kernel::infinite_digits == plan::infinite_digits);

constexpr int group_digits = 4;

Value numeric(const Term& digits, int scale, const Term& display_scale) {
  Value value = make_value({plan::Kind::numeric}, digits, never);
  value.scale = scale;
  value.representation = display_scale;
  return value;
}

Value finite_part(Block& block, const Value& value) {
  return value.with(assume(block, value.term, finite_numerics), value.null);
}

// A product shows as many decimals as both operands together, and the others as the longer one.
Value finite_arithmetic(Block& block, Function function, const Value& left, const Value& right) {
  if (function == Function::multiply) {
    const int scale = left.scale + right.scale;
    scale_factor(scale);
    const Term shown = add(block, left.representation, right.representation);
    return numeric(multiply(block, left.term, right.term), scale,
                   shown.bounds.is_point() ? literal(shown.bounds.min) : shown);
  }
  const int scale = std::max(left.scale, right.scale);
  const Term first = digits_at(block, left, scale);
  const Term second = digits_at(block, right, scale);
  if (function == Function::modulo) {
    block.fail_if(within(block, second, {0, 0}), kernel::division_by_zero);
  }
  const auto operation = function == Function::add        ? add
                         : function == Function::subtract ? subtract
                                                          : remainder;
  const Term digits = operation(block, first, second);
  return numeric(digits, scale, greater_of(block, left.representation, right.representation));
}

// What kernel::leading_group gives, and the bounds of its weight.
struct Leading {
  Operand group;
  Bounds weights;
};

Leading leading_group(Block& block, const Value& value) {
  const int padding = (group_digits - value.scale % group_digits) % group_digits;
  const int scale = value.scale + padding;
  const Term size = multiply(block, magnitude(block, value.term), literal(scale_factor(padding)));
  const auto weight = [&](Int128 digits) {
    return kernel::leading_group(digits, scale) >> kernel::group_bits;
  };
  Bounds weights{weight(std::max<Int128>(size.bounds.min, 1)),
                 weight(std::max<Int128>(size.bounds.max, 1))};
  if (size.bounds.min == 0) weights = hull(weights, {0, 0});
  return {block.compute(Op::leading_group, {size, literal(scale)}), weights};
}

Term quotient_scale(Block& block, const Value& dividend, const Value& divisor) {
  const Leading top = leading_group(block, dividend);
  const Leading bottom = leading_group(block, divisor);
  const auto scale = [](Int128 top_weight, Int128 bottom_weight, int top_digits) {
    return kernel::quotient_scale((static_cast<int>(top_weight) << kernel::group_bits) + top_digits,
                                  (static_cast<int>(bottom_weight) << kernel::group_bits) + 1);
  };
  const Term any =
      block.define(bounds_of<std::int32_t>, Op::quotient_scale, {top.group, bottom.group});
  // The display scale of a NULL must be within its bounds too.
  const Term most = literal(scale(top.weights.min, bottom.weights.max, 1));
  const Term least = literal(scale(top.weights.max, bottom.weights.min, 2));
  const Term own = greater_of(block, lesser_of(block, any, most), least);
  return greater_of(block, own, greater_of(block, dividend.representation, divisor.representation));
}

Term power_of_ten(Block& block, const Term& exponent) {
  const auto power = [](Int128 of) { return scale_factor(static_cast<int>(of)); };
  return block.define({power(exponent.bounds.min), power(exponent.bounds.max)}, Op::power_of_ten,
                      {exponent});
}

void require_finite(Bounds bounds) {
  if (!finite_numerics.contains(bounds)) {
    throw device::unrepresentable("a quotient or a root of NaN or an infinity");
  }
}

Flag is_negative(Block& block, const Value& value) {
  return within(block, value.term, {widest.min, -1});
}

Term with_sign_of_quotient(Block& block, const Term& size, const Value& dividend,
                           const Value& divisor) {
  const Flag top_negative = is_negative(block, dividend);
  const Flag bottom_negative = is_negative(block, divisor);
  const Flag negative = block.both(block.either(top_negative, bottom_negative),
                                   negation(block.both(top_negative, bottom_negative)));
  return select(block, negative, subtract(block, literal(0), size), size);
}

// Of an operation that gives -1 for too many digits.
Term checked_digits(Block& block, Op op, Block::Operands operands) {
  const Term size = block.define({-1, finite_numerics.max}, op, std::move(operands));
  return require(block, size, {0, finite_numerics.max}, kernel::too_wide);
}

// Each row is rounded at a scale of its own, and then brought to the largest.
Value quotient(Block& block, const Value& dividend, const Value& divisor) {
  require_finite(hull(dividend.term.bounds, divisor.term.bounds));
  block.fail_if(within(block, divisor.term, {0, 0}), kernel::division_by_zero);
  const Term shown = quotient_scale(block, dividend, divisor);
  const auto scale = static_cast<int>(shown.bounds.max);
  scale_factor(scale);
  const int shift = std::max(divisor.scale - dividend.scale, -static_cast<int>(shown.bounds.min));
  const Term top = multiply(block, magnitude(block, dividend.term),
                            power_of_ten(block, add(block, shown, literal(shift))));
  const Term bottom =
      multiply(block, assume(block, magnitude(block, divisor.term), {1, widest.max}),
               literal(scale_factor(shift + dividend.scale - divisor.scale)));
  const Term rounded = divide(block, add(block, top, high_bits(block, bottom, 1)), bottom);
  const Term factor = power_of_ten(block, subtract(block, literal(scale), shown));
  // The bound of `rounded` is that at the largest scale already.
  const Term size = block.define({0, rounded.bounds.max + factor.bounds.max}, Op::multiply,
                                 {block.convert(rounded, Word::i128), factor});
  const Term digits = with_sign_of_quotient(block, size, dividend, divisor);
  return numeric(require(block, digits, finite_numerics, kernel::too_wide), scale, shown);
}

Term in_units(Block& block, const Term& digits, Int128 unit, Rounding rounding) {
  const Int128 half = rounding == Rounding::nearest ? unit / 2 : 0;
  const Term bias = select(block, within(block, digits, {widest.min, -1}),
                           literal(rounding == Rounding::down ? 1 - unit : -half),
                           literal(rounding == Rounding::up ? unit - 1 : half));
  return divide(block, add(block, digits, bias), literal(unit));
}

}  // namespace

Value numeric_arithmetic(Block& block, Function function, const Value& left, const Value& right) {
  if (function == Function::divide) return quotient(block, left, right);
  const Flag left_finite = within(block, left.term, finite_numerics);
  const Flag finite = block.both(left_finite, within(block, right.term, finite_numerics));
  Value result;
  {
    const Guard when_finite(block, finite);
    const Value first = finite_part(block, left);
    result = finite_arithmetic(block, function, first, finite_part(block, right));
    result.term = require(block, result.term, finite_numerics, kernel::too_wide);
  }
  if (finite == always) return result;
  if (function == Function::modulo) {
    block.fail_if(negation(finite), kernel::too_wide);
    return result;
  }
  const Op op = function == Function::add        ? Op::add
                : function == Function::subtract ? Op::subtract
                                                 : Op::multiply;
  const Operand stand_in = block.compute(
      op, {block.compute(Op::stand_in, {left.term}), block.compute(Op::stand_in, {right.term})});
  const Term special =
      block.define({-plan::infinite_digits, plan::nan_digits}, Op::special_digits, {stand_in});
  result.term = select(block, finite, result.term, special);
  return result;
}

Term negated_numeric(Block& block, const Value& value) {
  const Flag is_nan = within(block, value.term, {plan::nan_digits, widest.max});
  return select(block, is_nan, value.term, subtract(block, literal(0), value.term));
}

Value round_numeric(Block& block, const Value& value, Rounding rounding, int scale,
                    std::optional<int> whole_digits) {
  const int kept = std::min(scale, value.scale);
  const int shown = std::max(scale, 0);
  scale_factor(shown);
  const Term digits = change_finite(block, value, [&](const Term& finite) {
    const Term units = kept == value.scale
                           ? finite
                           : in_units(block, finite, scale_factor(value.scale - kept), rounding);
    return multiply(block, units, literal(scale_factor(shown - kept)));
  });
  if (!whole_digits) return numeric(digits, shown, literal(shown));
  const Int128 most = scale_factor(std::min(*whole_digits + shown, plan::max_numeric_digits)) - 1;
  const Flag is_nan = within(block, digits, {plan::nan_digits, widest.max});
  const Guard unless_nan(block, negation(is_nan));
  const Term fitting = require(block, digits, {-most, most}, kernel::out_of_range);
  return numeric(select(block, is_nan, digits, fitting), shown, literal(shown));
}

FloatingNumeric floating_quotient(Block& block, const Value& dividend, const Value& divisor) {
  require_finite(hull(dividend.term.bounds, divisor.term.bounds));
  const Flag has_null = block.either(dividend.null, divisor.null);
  const Flag is_undefined = block.both(negation(has_null), within(block, divisor.term, {0, 0}));
  const Flag null = block.either(has_null, is_undefined);
  const Guard present(block, negation(null));
  const Term scale = quotient_scale(block, dividend, divisor);
  const Term shift = add(block, scale, literal(divisor.scale - dividend.scale));
  const Term size =
      checked_digits(block, Op::shifted_quotient,
                     {magnitude(block, dividend.term), magnitude(block, divisor.term), shift});
  return {with_sign_of_quotient(block, size, dividend, divisor), scale, null, is_undefined};
}

FloatingNumeric floating_root(Block& block, const Value& value) {
  require_finite(value.term.bounds);
  const Flag is_undefined = block.both(negation(value.null), is_negative(block, value));
  const Flag null = block.either(value.null, is_undefined);
  const Guard present(block, negation(null));
  const Term& scale = value.representation;
  const Term zeros = assume(block, subtract(block, literal(value.scale), scale), {0, value.scale});
  const Term own_digits = divide(block, value.term, power_of_ten(block, zeros));
  return {checked_digits(block, Op::shifted_root, {own_digits, scale}), scale, null, is_undefined};
}

FloatingNumeric floating_cast(Block& block, const Value& value) {
  const Guard present(block, negation(value.null));
  const int precision = value.type.kind == plan::Kind::float32 ? FLT_DIG : DBL_DIG;
  const Operand number = block.convert(value.term, Word::f64);
  const Term printed = checked_digits(block, Op::printed_float,
                                      {block.compute(Op::magnitude, {number}), literal(precision)});
  const Term size = high_bits(block, printed, kernel::printed_scale_bits);
  const Term scale = assume(block, low_bits(block, printed, kernel::printed_scale_bits),
                            {0, kernel::most_printed_scale});
  const Flag negative = compare(block, number, Function::less, float_literal(0));
  return {select(block, negative, subtract(block, literal(0), size), size), scale, value.null,
          never};
}

Value approximately(Block& block, const FloatingNumeric& value) {
  const Operand unit = block.compute(Op::power_of_ten, {value.scale});
  constexpr plan::Type type{plan::Kind::float64};
  return make_value(type, define_float(block, type.kind, float_quotient(block, value.digits, unit)),
                    value.null);
}

Value at_common_scale(Block& block, const FloatingNumeric& value, NumericRange range) {
  const Guard present(block, negation(value.null));
  const Term own = require(block, value.scale, range.scales, kernel::too_wide);
  // It must be within its bounds also in a NULL, and in a row that a CASE keeps from here.
  const Term shown = range.scales.is_point()
                         ? literal(range.scales.min)
                         : select(block, block.guard, own, literal(range.scales.min));
  const Term factor = power_of_ten(block, subtract(block, literal(range.scales.max), shown));
  const Term digits =
      require(block, multiply(block, value.digits, factor), range.digits, kernel::too_wide);
  Value result = numeric(digits, static_cast<int>(range.scales.max), shown);
  result.null = value.null;
  return result;
}

Term numeric_to_float(Block& block, const Value& value) {
  constexpr int exact_powers_of_ten = 22;
  const Int128 most_digits = Int128{1} << (value.scale == 0 ? 62 : 53);
  if (value.scale > exact_powers_of_ten || value.term.bounds.magnitude() > most_digits) {
    throw device::unrepresentable("a numeric has more digits than a float");
  }
  return define_float(block, plan::Kind::float64,
                      float_quotient(block, value.term, literal(scale_factor(value.scale))));
}

}  // namespace pg_gpu::codegen
