#pragma once

// Exact arithmetic on terms. Each result has the narrowest word that its bounds allow, and is
// checked only where they pass `widest`.

#include "codegen/ir/block.h"
#include "plan/expression.h"

namespace pg_gpu::codegen {

// A number that depends on the data, as an argument.
Term constant(Block& block, Int128 value);

Term add(Block& block, const Term& left, const Term& right);
Term subtract(Block& block, const Term& left, const Term& right);
Term multiply(Block& block, const Term& left, const Term& right);
// Both round towards zero, as in C, and give 0 for a divisor of 0.
Term divide(Block& block, const Term& dividend, const Term& divisor);
Term remainder(Block& block, const Term& dividend, const Term& divisor);

Term magnitude(Block& block, const Term& term);
// term = high_bits * 2^bits + low_bits, where low_bits is not negative.
Term high_bits(Block& block, const Term& term, int bits);
Term low_bits(Block& block, const Term& term, int bits);

// Of two integers, or of two floats of one word.
Term select(Block& block, const Flag& condition, const Term& if_true, const Term& if_false);
Term greater_of(Block& block, const Term& left, const Term& right);
Term lesser_of(Block& block, const Term& left, const Term& right);
// Floats compare as in C.
Flag compare(Block& block, const Operand& left, plan::Function relation, const Operand& right);
Flag is_zero(Block& block, const Operand& operand);
Flag within(Block& block, const Term& term, Bounds bounds);

// The term, for use only in rows where it is known to be within `bounds`.
Term assume(Block& block, const Term& term, Bounds bounds);
// The term, with a fault where it is not within `bounds`.
Term require(Block& block, const Term& term, Bounds bounds, kernel::Fault fault);

}  // namespace pg_gpu::codegen
