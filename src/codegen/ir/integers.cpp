#include "codegen/ir/integers.h"

#include <algorithm>

namespace pg_gpu::codegen {
namespace {

using plan::Function;

bool is_literal(const Term& term, int value) { return term == literal(value); }

// Past `widest`, the result is only somewhere past it.
Int128 saturated_product(Int128 left, Int128 right) {
  Int128 product = 0;
  if (!__builtin_mul_overflow(left, right, &product) && widest.contains({product, product})) {
    return product;
  }
  return (left < 0) == (right < 0) ? widest.max + 1 : widest.min - 1;
}

}  // namespace

Term constant(Block& block, Int128 value) {
  return block.arguments().integer(value, word_for({value, value}));
}

Term add(Block& block, const Term& left, const Term& right) {
  if (is_literal(left, 0)) return right;
  if (is_literal(right, 0)) return left;
  const Bounds bounds{left.bounds.min + right.bounds.min, left.bounds.max + right.bounds.max};
  return require(block, block.define(bounds, Op::add, {left, right}), widest, kernel::too_wide);
}

Term subtract(Block& block, const Term& left, const Term& right) {
  const Bounds bounds{left.bounds.min - right.bounds.max, left.bounds.max - right.bounds.min};
  return require(block, block.define(bounds, Op::subtract, {left, right}), widest,
                 kernel::too_wide);
}

Term multiply(Block& block, const Term& left, const Term& right) {
  if (is_literal(left, 0) || is_literal(right, 1)) return left;
  const auto [min, max] = std::minmax({saturated_product(left.bounds.min, right.bounds.min),
                                       saturated_product(left.bounds.min, right.bounds.max),
                                       saturated_product(left.bounds.max, right.bounds.min),
                                       saturated_product(left.bounds.max, right.bounds.max)});
  if (!widest.contains({min, max})) {
    block.fail_if(block.test(Op::product_too_wide, {left, right}), kernel::too_wide);
  }
  return block.define(clamp({min, max}, widest), Op::multiply, {left, right});
}

Term divide(Block& block, const Term& dividend, const Term& divisor) {
  const Bounds top = dividend.bounds;
  const Bounds bottom = divisor.bounds;
  Bounds bounds{-top.magnitude(), top.magnitude()};
  if (bottom.min > 0) {
    bounds = {top.min / (top.min < 0 ? bottom.min : bottom.max),
              top.max / (top.max < 0 ? bottom.max : bottom.min)};
  }
  return block.define(bounds, Op::quotient, {dividend, divisor});
}

Term remainder(Block& block, const Term& dividend, const Term& divisor) {
  const Int128 most = std::max<Int128>(divisor.bounds.magnitude() - 1, 0);
  const Bounds bounds = clamp(hull(dividend.bounds, {0, 0}), {-most, most});
  return block.define(bounds, Op::remainder, {dividend, divisor});
}

Term magnitude(Block& block, const Term& term) {
  if (term.bounds.min >= 0) return term;
  const Term negated = subtract(block, literal(0), term);
  const Term either =
      select(block, compare(block, term, Function::less, literal(0)), negated, term);
  return assume(block, either, {std::max<Int128>(-term.bounds.max, 0), widest.max});
}

Term high_bits(Block& block, const Term& term, int bits) {
  const Word word = std::max(term.word, word_for({0, Int128{1} << bits}));
  return block.define({term.bounds.min >> bits, term.bounds.max >> bits}, Op::shift_right,
                      {block.convert(term, word), literal(bits)});
}

Term low_bits(Block& block, const Term& term, int bits) {
  const Int128 mask = (Int128{1} << bits) - 1;
  return block.define({0, mask}, Op::bit_and, {term, literal(mask)});
}

Term select(Block& block, const Flag& condition, const Term& if_true, const Term& if_false) {
  if (condition == always) return if_true;
  if (condition == never) return if_false;
  const Bounds bounds = hull(if_true.bounds, if_false.bounds);
  const Word word = std::max(if_true.word, if_false.word);
  if (word == Word::boolean) {
    return {block.either(block.both(condition, Flag(if_true)),
                         block.both(negation(condition), Flag(if_false))),
            bounds};
  }
  if (word < Word::f32) return block.define(bounds, Op::select, {condition, if_true, if_false});
  return block.define(word, bounds, Op::select, {condition, if_true, if_false});
}

Term greater_of(Block& block, const Term& left, const Term& right) {
  if (left.bounds.min >= right.bounds.max) return left;
  if (right.bounds.min >= left.bounds.max) return right;
  const Term chosen = select(block, compare(block, left, Function::greater, right), left, right);
  return assume(block, chosen, {std::max(left.bounds.min, right.bounds.min), widest.max});
}

Term lesser_of(Block& block, const Term& left, const Term& right) {
  if (left.bounds.max <= right.bounds.min) return left;
  if (right.bounds.max <= left.bounds.min) return right;
  const Term chosen = select(block, compare(block, left, Function::less, right), left, right);
  return assume(block, chosen, {widest.min, std::min(left.bounds.max, right.bounds.max)});
}

Flag compare(Block& block, const Operand& left, Function relation, const Operand& right) {
  switch (relation) {
    case Function::less: return block.test(Op::less, {left, right});
    case Function::less_equal: return block.test(Op::less_equal, {left, right});
    case Function::greater: return block.test(Op::less, {right, left});
    case Function::greater_equal: return block.test(Op::less_equal, {right, left});
    case Function::equal: return block.test(Op::equal, {left, right});
    default: return block.test(Op::not_equal, {left, right});
  }
}

Flag is_zero(Block& block, const Operand& operand) { return negation(block.is_nonzero(operand)); }

Flag within(Block& block, const Term& term, Bounds bounds) {
  if (term.bounds.max < bounds.min || term.bounds.min > bounds.max) return never;
  const auto limit = [&](Int128 value) {
    return block.arguments().integer(value, term.word, block.name_of(term).of('l'));
  };
  Flag inside = always;
  if (term.bounds.min < bounds.min)
    inside = compare(block, term, Function::greater_equal, limit(bounds.min));
  if (term.bounds.max > bounds.max) {
    inside = block.both(inside, compare(block, term, Function::less_equal, limit(bounds.max)));
  }
  return inside;
}

Term assume(Block& block, const Term& term, Bounds bounds) {
  if (bounds.contains(term.bounds)) return term;
  return block.define(clamp(term.bounds, bounds), term);
}

Term require(Block& block, const Term& term, Bounds bounds, kernel::Fault fault) {
  block.fail_if(negation(within(block, term, bounds)), fault);
  return assume(block, term, bounds);
}

}  // namespace pg_gpu::codegen
