#include "codegen/ir/term.h"

#include <algorithm>
#include <bit>

namespace pg_gpu::codegen {

Bounds hull(Bounds left, Bounds right) {
  return {std::min(left.min, right.min), std::max(left.max, right.max)};
}

Bounds clamp(Bounds bounds, Bounds limits) {
  return {std::clamp(bounds.min, limits.min, limits.max),
          std::clamp(bounds.max, limits.min, limits.max)};
}

Word word_for(Bounds bounds) {
  if (bounds_of<std::int32_t>.contains(bounds)) return Word::i32;
  return bounds_of<std::int64_t>.contains(bounds) ? Word::i64 : Word::i128;
}

int bit_length(UInt128 value) {
  int bits = 0;
  for (; value != 0; value >>= 1) ++bits;
  return bits;
}

Term literal(Int128 value) {
  const Bounds bounds{value, value};
  return {{value, Operand::Kind::literal, word_for(bounds)}, bounds};
}

Operand float_literal(double value) {
  return {std::bit_cast<std::int64_t>(value), Operand::Kind::literal, Word::f64};
}

Flag negation(Flag flag) {
  if (flag.kind == Operand::Kind::literal) return flag == always ? never : always;
  flag.negated = !flag.negated;
  return flag;
}

}  // namespace pg_gpu::codegen
