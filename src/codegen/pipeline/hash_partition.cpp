#include "codegen/pipeline/hash_partition.h"

#include "codegen/expressions/lower.h"
#include "codegen/expressions/texts.h"
#include "codegen/ir/integers.h"

namespace pg_gpu::codegen {
namespace {

// Modulo a prime, a number can be divided by ten exactly, which takes a numeric's scale out.
constexpr std::int64_t prime = 2'147'483'647;
constexpr std::int64_t one_tenth = 1'503'238'553;
static_assert(one_tenth * 10 % prime == 1);

Term residue_of(Block& block, const Value& value) {
  const auto reduced = [&](const Term& term) { return remainder(block, term, literal(prime)); };
  if (value.scale == 0) return reduced(comparable_form(block, value));
  std::int64_t unit = 1;
  for (int i = 0; i < value.scale; ++i) unit = unit * one_tenth % prime;
  return reduced(change_finite(block, value, [&](const Term& digits) {
    return reduced(multiply(block, reduced(digits), literal(unit)));
  }));
}

}  // namespace

Value hash_partition_of(Scope& scope, const std::vector<plan::Expression>& keys, int seed,
                        int count) {
  Block& block = scope.block;
  constexpr Bounds hashes{0, (Int128{1} << 62) - 1};
  Term hash = block.arguments().word(seed);
  for (const plan::Expression& key : keys) {
    const Value value = lower(scope, key);
    const Operand known = value.type.kind == plan::Kind::text
                              ? block.compute(Op::hash_text, {text_address(block, value)})
                              : Operand(residue_of(block, value));
    // No residue is the prime, so NULL parts from 0 as it does from ''.
    const Operand word = block.compute(Op::select, {value.null, literal(prime), known});
    const Operand mixed =
        block.compute(Op::mix, {block.compute(Op::mix, {literal(1), hash}), word});
    hash = block.define(hashes, Op::shift_right_unsigned, {mixed, literal(2)});
  }
  return make_value({plan::Kind::int32},
                    block.define({0, count - 1}, Op::remainder, {hash, literal(count)}), never);
}

}  // namespace pg_gpu::codegen
