#include "codegen/expressions/strings.h"

#include <cstring>
#include <utility>

#include "codegen/expressions/lower.h"
#include "codegen/expressions/texts.h"
#include "codegen/ir/integers.h"
#include "device/failure.h"
#include "kernels/strings.h"

namespace pg_gpu::codegen {
namespace {

using plan::Ends;
using plan::Expression;
using plan::Function;

constexpr int most_character_bytes = 4;
// Anything longer is in doubt, and so left to PostgreSQL, which has an error for the extremes.
constexpr Int128 longest_made_text = Int128{1} << 20;
constexpr Int128 longest_padding = Int128{1} << 16;

bool cuts(const Expression& call) {
  return call.function == Function::cut_first || call.function == Function::cut_last;
}

bool has_table(const Expression& call) {
  return cuts(call) || call.function == Function::matches || call.function == Function::change_case;
}

bool searches(const Expression& call) {
  using enum Function;
  return call.function == position || call.function == trim || call.function == split_part ||
         call.function == replace;
}

// The arguments of a strict function, but for its table. While they live, only the rows in which
// none is NULL count.
class StrictArguments {
 public:
  StrictArguments(Scope& scope, const Expression& call)
      : block_(scope.block), present_(block_, always) {
    for (std::size_t i = 0; i < (has_table(call) ? 1 : call.arguments.size()); ++i)
      null = block_.either(null, values_.emplace_back(lower(scope, call.arguments[i])).null);
    present_.narrow(negation(null));
    if (searches(call)) present_.narrow(limit_search(block_, values_[0], values_[1]));
  }

  const Value& operator[](std::size_t i) const { return values_.at(i); }
  std::size_t size() const { return values_.size(); }
  Term address(std::size_t i) const { return text_address(block_, values_.at(i)); }

  Flag null = never;

 private:
  Block& block_;
  Guard present_;
  std::vector<Value> values_;
};

// Places a call's kernel::CharacterMap, and notes the doubts that it has about a text.
Term table_for(Scope& scope, const Expression& call, const Term& text, std::size_t argument = 1) {
  const auto* table =
      std::get_if<std::string>(&scope.environment.parameter(call.arguments[argument].index));
  if (table == nullptr || table->empty())
    throw device::unrepresentable("only PostgreSQL can follow a pattern or a locale");
  Block& block = scope.block;
  const Term address =
      block.arguments().word(scope.environment.place(std::as_bytes(std::span(*table))));
  kernel::u16 has_doubts = 0;
  std::memcpy(&has_doubts, &table->at(kernel::CharacterMap::has_doubts_field * sizeof(has_doubts)),
              sizeof(has_doubts));
  if (has_doubts != 0 && block.doubt) block.doubt_if(block.test(Op::has_doubtful, {text, address}));
  return address;
}

Term length_of(Block& block, const Value& text) {
  return block.define({0, text.longest_text}, Op::character_count, {text_address(block, text)});
}

// The characters from `first` up to `end`, which are at most `count`.
struct Stretch {
  Term first;
  Term end;
  Int128 count;
};

Stretch stretch_of(Block& block, Function function, const StrictArguments& arguments) {
  const Value& text = arguments[0];
  const Term& number = arguments[1].term;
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

// Appends the pieces of a text to an address, or only adds up their lengths.
class TextMaker {
 public:
  TextMaker(Scope& scope, const Flag& writes, const Operand& start)
      : scope_(scope), block_(scope.block), writes_(writes), end_(start) {}

  const Operand& end() const { return end_; }

  // Returns where the call is NULL.
  Flag put_call(const Expression& call) {
    if (call.function != Function::concatenate) return put_piece(call);
    Flag null = never;
    for (const Expression& each : call.arguments)
      null = block_.either(null, makes_text_of(call, each) ? put_piece(each) : put_copy(each));
    return call.index == 0 ? null : never;
  }

 private:
  // Where the guard is false, all texts are empty.
  void put(Op op, Block::Operands operands) {
    operands.insert(operands.begin(), {block_.both(writes_, block_.guard), end_});
    end_ = block_.compute(op, std::move(operands));
  }

  Flag put_copy(const Expression& text) {
    const Value value = lower(scope_, text);
    put(Op::put_text, {text_address(block_, value)});
    return value.null;
  }

  Flag put_piece(const Expression& call) {
    const StrictArguments given(scope_, call);
    if (call.function == Function::digits) {
      const Operand before = end_;
      put(Op::put_digits, {given[0].term});
      end_ = block_.compute(Op::select, {block_.guard, end_, before});
    } else if (call.function == Function::change_case) {
      put(Op::put_mapped, {given.address(0), table_for(scope_, call, given.address(0))});
    } else if (call.function == Function::replace) {
      put(Op::put_replaced, {given.address(0), given.address(1), given.address(2)});
    } else {
      put_padded(given, static_cast<Ends>(call.index));
    }
    return given.null;
  }

  void put_padded(const StrictArguments& given, Ends filled) {
    const Flag is_too_long =
        compare(block_, given[1].term, Function::greater, literal(longest_padding));
    block_.doubt_if(is_too_long);
    const Term wanted = select(block_, is_too_long, literal(0), given[1].term);
    const Term kept = lesser_of(block_, wanted, length_of(block_, given[0]));
    const Block::Operands padding{given.address(2), subtract(block_, wanted, kept)};
    if (filled == Ends::start) put(Op::put_cycled, padding);
    put(Op::put_cycled, {given.address(0), kept});
    if (filled == Ends::end) put(Op::put_cycled, padding);
  }

  Scope& scope_;
  Block& block_;
  Flag writes_;
  Operand end_;
};

}  // namespace

Value lower_length(Scope& scope, const Expression& call) {
  const Value text = lower(scope, call.arguments.at(0));
  return make_value(call.type, length_of(scope.block, text), text.null);
}

Value lower_search(Scope& scope, const Expression& call) {
  Block& block = scope.block;
  const StrictArguments given(scope, call);
  const Block::Operands texts{given.address(0), given.address(1)};
  if (call.function == Function::starts_with)
    return boolean(block.test(Op::starts_with, texts), given.null);
  const Bounds places{0, std::max(given[0].longest_text, 1U)};
  return make_value(call.type, block.define(places, Op::position, texts), given.null);
}

Value lower_match(Scope& scope, const Expression& call) {
  if (std::holds_alternative<plan::Null>(scope.environment.parameter(call.arguments.at(1).index)))
    return boolean(never, always);
  const StrictArguments given(scope, call);
  const Term text = given.address(0);
  return boolean(scope.block.test(Op::is_accepted, {text, table_for(scope, call, text)}),
                 given.null);
}

Value lower_slice(Scope& scope, const Expression& call) {
  Block& block = scope.block;
  const StrictArguments given(scope, call);
  Int128 longest = given[0].longest_text;
  Operand slice;
  if (call.function == Function::trim) {
    const auto has = [&](Ends other) {
      return static_cast<Ends>(call.index) == other ? never : always;
    };
    slice = block.compute(Op::trimmed,
                          {given.address(0), given.address(1), has(Ends::end), has(Ends::start)});
  } else if (cuts(call)) {
    const Term text = given.address(0);
    const int how = (call.function == Function::cut_last ? 1 : 0) +
                    (static_cast<Ends>(call.index) == Ends::start ? 2 : 0);
    slice = block.compute(Op::cut, {text, table_for(scope, call, text, 1),
                                    table_for(scope, call, text, 2), literal(how)});
  } else if (call.function == Function::split_part) {
    block.fail_if(is_zero(block, given[2].term), kernel::out_of_range);
    slice = block.compute(Op::field_of, {given.address(0), given.address(1), given[2].term});
  } else {
    const auto [first, end, count] = stretch_of(block, call.function, given);
    longest = std::min(longest, count * most_character_bytes);
    slice = block.compute(Op::slice, {given.address(0), first, end});
  }
  if (longest > kernel::longest_slice) block.doubt_if(is_zero(block, slice));
  Value result = make_value(call.type, block.define(addresses, slice), given.null);
  result.longest_text =
      static_cast<std::uint32_t>(std::min<Int128>(longest, kernel::longest_slice));
  return result;
}

bool makes_text(const Expression& call) { return call.function >= Function::concatenate; }

bool makes_text_of(const Expression& call, const Expression& argument) {
  return call.function == Function::concatenate && argument.function > Function::concatenate;
}

Value measure_text(Scope& scope, const Expression& call) {
  Block& block = scope.block;
  block.doubt = never;
  TextMaker maker(scope, never, literal(0));
  const Flag null = maker.put_call(call);
  const Term length = block.define(addresses, maker.end());
  block.doubt_if(compare(block, length, Function::greater, literal(longest_made_text)));
  const Flag doubt = std::exchange(block.doubt, std::nullopt).value();
  // A doubtful argument may be NULL for the wrong reason.
  return make_value(
      {plan::Kind::int32},
      select(block, doubt, literal(-1), assume(block, length, {0, longest_made_text})),
      block.both(null, negation(doubt)));
}

Value write_text(Scope& scope, const Expression& call, const Value& length, const Term& address) {
  Block& block = scope.block;
  const Flag is_sure = compare(block, length.term, Function::greater_equal, literal(0));
  const Guard written(block, block.both(negation(length.null), is_sure));
  const Operand start = block.compute(Op::put_length, {block.guard, address, length.term});
  TextMaker(scope, always, start).put_call(call);
  return make_value(call.type,
                    block.define(addresses, select(block, block.guard, address, literal(0))),
                    length.null);
}

}  // namespace pg_gpu::codegen
