#include "codegen/pipeline/search.h"

namespace pg_gpu::codegen {

Term first_place_not(Scope& scope, const PlacedColumn& column, const Term& start, const Term& end,
                     const std::function<Flag(const Value&)>& holds) {
  Block& block = scope.block;
  const Operand first = block.variable(Word::i32, start);
  const Operand last = block.variable(Word::i32, end);
  scope.loop([&](Label loop) {
    const Operand low = block.read(first);
    const Operand high = block.read(last);
    block.leave_if(block.test(Op::less_equal, {high, low}), loop);
    const Operand half =
        block.compute(Op::shift_right, {block.compute(Op::subtract, {high, low}), literal(1)});
    const Operand middle = block.compute(Op::add, {low, half});
    const Flag earlier = holds(read_at(block, column, middle, never));
    const Operand after = block.compute(Op::add, {middle, literal(1)});
    block.assign(first, block.compute(Op::select, {earlier, after, low}));
    block.assign(last, block.compute(Op::select, {earlier, high, middle}));
  });
  return block.define(hull(start.bounds, end.bounds), block.read(first));
}

}  // namespace pg_gpu::codegen
