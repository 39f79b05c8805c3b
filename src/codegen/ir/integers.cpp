#include "codegen/ir/integers.h"

#include <fmt/format.h>

#include <algorithm>

namespace pg_gpu::codegen {
namespace {

bool is_literal(const Term& term, const char* digits) { return term.text == digits; }

// Computed in a word that holds both operands and the result.
Term binary(Block& block, const char* pattern, const Term& left, const Term& right, Bounds bounds) {
  const Word word = std::max({left.word, right.word, word_for(bounds)});
  return block.define(bounds, fmt::format(fmt::runtime(pattern), left.as(word), right.as(word)));
}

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
  if (is_literal(left, "0")) return right;
  if (is_literal(right, "0")) return left;
  const Bounds bounds{left.bounds.min + right.bounds.min, left.bounds.max + right.bounds.max};
  return require(block, binary(block, "{} + {}", left, right, bounds), widest, kernel::too_wide);
}

Term subtract(Block& block, const Term& left, const Term& right) {
  const Bounds bounds{left.bounds.min - right.bounds.max, left.bounds.max - right.bounds.min};
  return require(block, binary(block, "{} - {}", left, right, bounds), widest, kernel::too_wide);
}

Term multiply(Block& block, const Term& left, const Term& right) {
  if (is_literal(left, "0") || is_literal(right, "1")) return left;
  const auto [min, max] = std::minmax({saturated_product(left.bounds.min, right.bounds.min),
                                       saturated_product(left.bounds.min, right.bounds.max),
                                       saturated_product(left.bounds.max, right.bounds.min),
                                       saturated_product(left.bounds.max, right.bounds.max)});
  if (!widest.contains({min, max})) {
    block.fail_if(block.test(fmt::format("product_too_wide({}, {})", left.text, right.text)),
                  kernel::too_wide);
  }
  return binary(block, "{} * {}", left, right, clamp({min, max}, widest));
}

Term divide(Block& block, const Term& dividend, const Term& divisor) {
  const Bounds top = dividend.bounds;
  const Bounds bottom = divisor.bounds;
  Bounds bounds{-top.magnitude(), top.magnitude()};
  if (bottom.min > 0) {
    bounds = {top.min / (top.min < 0 ? bottom.min : bottom.max),
              top.max / (top.max < 0 ? bottom.max : bottom.min)};
  }
  return binary(block, "quotient({}, {})", dividend, divisor, bounds);
}

Term remainder(Block& block, const Term& dividend, const Term& divisor) {
  const Int128 most = std::max<Int128>(divisor.bounds.magnitude() - 1, 0);
  const Bounds bounds = clamp(hull(dividend.bounds, {0, 0}), {-most, most});
  return binary(block, "remainder_of({}, {})", dividend, divisor, bounds);
}

Term magnitude(Block& block, const Term& term) {
  if (term.bounds.min >= 0) return term;
  const Term negated = subtract(block, literal(0), term);
  const Term either = select(block, compare(block, term, "<", literal(0)), negated, term);
  return assume(block, either, {std::max<Int128>(-term.bounds.max, 0), widest.max});
}

Term high_bits(Block& block, const Term& term, int bits) {
  const Word word = std::max(term.word, word_for({0, Int128{1} << bits}));
  return block.define({term.bounds.min >> bits, term.bounds.max >> bits},
                      fmt::format("{} >> {}", term.as(word), bits));
}

Term low_bits(Block& block, const Term& term, int bits) {
  const Int128 mask = (Int128{1} << bits) - 1;
  return binary(block, "{} & {}", term, literal(mask), {0, mask});
}

Term select(Block& block, const Flag& condition, const Term& if_true, const Term& if_false) {
  if (condition == always) return if_true;
  if (condition == never) return if_false;
  const Bounds bounds = hull(if_true.bounds, if_false.bounds);
  const Word word = std::max(if_true.word, if_false.word);
  const std::string choice =
      fmt::format("{} ? {} : {}", condition, if_true.as(word), if_false.as(word));
  if (word >= Word::f32 || word == Word::boolean) return block.define(word, bounds, choice);
  return block.define(bounds, choice);
}

Term greater_of(Block& block, const Term& left, const Term& right) {
  if (left.bounds.min >= right.bounds.max) return left;
  if (right.bounds.min >= left.bounds.max) return right;
  const Term chosen = select(block, compare(block, left, ">", right), left, right);
  return assume(block, chosen, {std::max(left.bounds.min, right.bounds.min), widest.max});
}

Term lesser_of(Block& block, const Term& left, const Term& right) {
  if (left.bounds.max <= right.bounds.min) return left;
  if (right.bounds.max <= left.bounds.min) return right;
  const Term chosen = select(block, compare(block, left, "<", right), left, right);
  return assume(block, chosen, {widest.min, std::min(left.bounds.max, right.bounds.max)});
}

Flag compare(Block& block, const Term& left, const char* relation, const Term& right) {
  const Word word = std::max(left.word, right.word);
  return block.test(fmt::format("{} {} {}", left.as(word), relation, right.as(word)));
}

Flag within(Block& block, const Term& term, Bounds bounds) {
  if (term.bounds.max < bounds.min || term.bounds.min > bounds.max) return never;
  const auto limit = [&](Int128 value) {
    return block.arguments().integer(value, term.word, "limit of " + term.text);
  };
  Flag inside = always;
  if (term.bounds.min < bounds.min) inside = compare(block, term, ">=", limit(bounds.min));
  if (term.bounds.max > bounds.max) {
    inside = block.both(inside, compare(block, term, "<=", limit(bounds.max)));
  }
  return inside;
}

Term assume(Block& block, const Term& term, Bounds bounds) {
  if (bounds.contains(term.bounds)) return term;
  return block.define(clamp(term.bounds, bounds), term.text);
}

Term require(Block& block, const Term& term, Bounds bounds, kernel::Fault fault) {
  block.fail_if(negation(within(block, term, bounds)), fault);
  return assume(block, term, bounds);
}

}  // namespace pg_gpu::codegen
