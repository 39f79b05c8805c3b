#include "codegen/expressions/slices.h"

#include "codegen/expressions/lower.h"
#include "codegen/expressions/texts.h"
#include "codegen/ir/integers.h"
#include "device/failure.h"
#include "kernels/text.h"

namespace pg_gpu::codegen {
namespace {

using plan::Function;

constexpr int most_character_bytes = 4;

Term length_of(Block& block, const Value& text) {
  return block.define({0, text.longest_text}, Op::character_count, {text_address(block, text)});
}

// The characters from `first` up to `end`, which are at most `count`.
struct Stretch {
  Term first;
  Term end;
  Int128 count;
};

Stretch stretch_of(Block& block, Function function, const std::vector<Value>& arguments) {
  const Value& text = arguments.at(0);
  const Term& number = arguments.at(1).term;
  const Term whole = literal(bounds_of<std::int32_t>.max);
  if (function == Function::substring) {
    const Term first = subtract(block, number, literal(1));
    if (arguments.size() == 2) return {first, whole, text.longest_text};
    const Term count = require(block, arguments[2].term, {0, widest.max}, kernel::out_of_range);
    return {first, add(block, first, count), count.bounds.max};
  }
  // A negative number says how many characters to leave out.
  const Flag leaves_out = within(block, number, {widest.min, -1});
  const Int128 count = leaves_out == never ? number.bounds.max : text.longest_text;
  if (function == Function::left) {
    if (leaves_out == never) return {literal(0), number, count};
    return {literal(0),
            select(block, leaves_out, add(block, length_of(block, text), number), number), count};
  }
  const Term skipped = require(block, subtract(block, literal(0), number), bounds_of<std::int32_t>,
                               kernel::out_of_range);
  return {select(block, leaves_out, skipped, add(block, length_of(block, text), skipped)), whole,
          count};
}

}  // namespace

Value lower_length(Scope& scope, const plan::Expression& call) {
  const Value text = lower(scope, call.arguments.at(0));
  return make_value(call.type, length_of(scope.block, text), text.null);
}

Value lower_slice(Scope& scope, const plan::Expression& call) {
  Block& block = scope.block;
  std::vector<Value> arguments;
  Flag null = never;
  for (const plan::Expression& each : call.arguments) {
    null = block.either(null, arguments.emplace_back(lower(scope, each)).null);
  }
  const Guard present(block, negation(null));
  const auto [first, end, count] = stretch_of(block, call.function, arguments);
  const Int128 longest = std::min<Int128>(arguments[0].longest_text, count * most_character_bytes);
  if (longest > kernel::longest_slice)
    throw device::unrepresentable("a part of a text is too long");
  const Term address = text_address(block, arguments[0]);
  Value result =
      make_value(call.type, block.define(addresses, Op::slice, {address, first, end}), null);
  result.longest_text = static_cast<std::uint32_t>(longest);
  return result;
}

}  // namespace pg_gpu::codegen
