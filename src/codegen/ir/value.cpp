#include "codegen/ir/value.h"

#include <limits>

#include "codegen/ir/integers.h"
#include "column/column.h"
#include "device/failure.h"

namespace pg_gpu::codegen {
namespace {

using plan::Kind;

template <typename Float>
Bounds all_floats() {
  return {column::ordered_bits(-std::numeric_limits<Float>::infinity()),
          column::ordered_bits(std::numeric_limits<Float>::quiet_NaN())};
}

PartLayout part_for(Bounds bounds, bool nullable) {
  const column::Range range{bounds.min, bounds.max, nullable};
  return {range, column::code_width(range)};
}

}  // namespace

Value Value::with(const Term& other_term, const Flag& other_null) const {
  Value other = *this;
  other.term = other_term;
  other.null = other_null;
  return other;
}

Value make_value(plan::Type type, const Term& term, const Flag& null) {
  Value value;
  value.type = type;
  return value.with(term, null);
}

Value boolean(const Flag& flag, const Flag& null) {
  return make_value({Kind::boolean}, {flag, {0, 1}}, null);
}

Flag is_true(Block& block, const Value& value) {
  return block.both(block.is_nonzero(value.term), negation(value.null));
}

Flag is_false(Block& block, const Value& value) {
  return block.both(negation(block.is_nonzero(value.term)), negation(value.null));
}

Bounds bounds_of_kind(Kind kind) {
  switch (kind) {
    case Kind::int16: return bounds_of<std::int16_t>;
    case Kind::int32:
    case Kind::date: return bounds_of<std::int32_t>;
    case Kind::int64:
    case Kind::timestamp: return bounds_of<std::int64_t>;
    default: return finite_numerics;
  }
}

Term define_float(Block& block, Kind kind, const Operand& number) {
  return kind == Kind::float32 ? block.define(Word::f32, all_floats<float>(), number)
                               : block.define(Word::f64, all_floats<double>(), number);
}

Operand float_quotient(Block& block, const Operand& dividend, const Operand& divisor) {
  return block.compute(Op::divide, {block.convert(dividend, Word::f64), divisor});
}

Term stored_form(Block& block, const Value& value) {
  const Term& term = value.term;
  if (term.word == Word::boolean) return block.define(Word::i32, term.bounds, term);
  if (!plan::is_float(value.type.kind)) return term;
  return block.define(word_for(term.bounds), term.bounds, Op::ordered_bits, {term});
}

Term from_stored_form(Block& block, Kind kind, const Term& stored) {
  if (!plan::is_float(kind)) return stored;
  const Op op = kind == Kind::float32 ? Op::f32_of_ordered : Op::f64_of_ordered;
  return {block.compute(op, {stored}), stored.bounds};
}

Term comparable_form(Block& block, const Value& value) {
  Term stored = stored_form(block, value);
  constexpr Int128 negative_zero = -1;
  if (!plan::is_float(value.type.kind) || !stored.bounds.contains({negative_zero, negative_zero})) {
    return stored;
  }
  return select(block, compare(block, stored, plan::Function::equal, literal(negative_zero)),
                literal(0), stored);
}

Int128 scale_factor(int exponent) {
  if (exponent > plan::max_numeric_digits) {
    throw device::unrepresentable("a numeric has too many digits");
  }
  return plan::power_of_ten(exponent);
}

Term change_finite(Block& block, const Value& value,
                   const std::function<Term(const Term&)>& change) {
  const Flag finite = within(block, value.term, finite_numerics);
  const Guard counted(block, block.both(negation(value.null), finite));
  const Term changed = change(assume(block, value.term, finite_numerics));
  return select(block, finite, require(block, changed, finite_numerics, kernel::too_wide),
                value.term);
}

Term digits_at(Block& block, const Value& value, int scale) {
  if (scale == value.scale) return value.term;
  return change_finite(block, value, [&](const Term& digits) {
    return multiply(block, digits, literal(scale_factor(scale - value.scale)));
  });
}

ColumnLayout layout_of(Block& block, const Value& value) {
  ColumnLayout layout;
  layout.type = value.type;
  layout.values = part_for(stored_form(block, value).bounds, value.null != never);
  layout.scale = value.scale;
  layout.representations = part_for(value.representation.bounds, false);
  layout.dictionary = value.dictionary;
  layout.longest_text = value.longest_text;
  if (layout.is_plain_text()) layout.values = part_for(addresses, value.null != never);
  return layout;
}

Value read_column(Block& block, const ColumnLayout& layout, const PartReader& reader) {
  const auto [stored, null] = reader(layout.values, false);
  Value value = make_value(layout.type, from_stored_form(block, layout.type.kind, stored), null);
  value.scale = layout.scale;
  const PartLayout& representations = layout.representations;
  value.representation = representations.range.min == representations.range.max
                             ? literal(representations.range.min)
                             : reader(representations, true).term;
  value.dictionary = layout.dictionary;
  value.longest_text = layout.longest_text;
  return value;
}

Value read_at(Block& block, const PlacedColumn& column, const Operand& row, const Flag& missing) {
  Arguments& arguments = block.arguments();
  const Operand index = column.stride == 1
                            ? row
                            : block.compute(Op::multiply, {row, literal(column.stride)}, Word::i64);
  const auto read = [&](const PartLayout& part, bool representations) {
    const Term array = arguments.word(representations ? column.representations : column.values);
    Operand code = literal(1);
    if (part.width != 0) code = block.load(negation(missing), part.width, array, index);
    const Flag null = part.range.has_nulls ? is_zero(block, code) : missing;
    // The representation of a NULL must still be a valid one.
    if (representations && missing != never) {
      code = block.compute(Op::select, {missing, literal(1), code});
    }
    const Bounds bounds{part.range.min, part.range.max};
    const Word word = word_for(bounds);
    // A base and a code may each be out of the word's range when their sum is not.
    const Operand bits = word == Word::i128 && part.width == sizeof(kernel::u64)
                             ? block.compute(Op::unsigned_to_i128, {code})
                             : block.convert(code, word);
    const Term base = arguments.integer(bounds.min - 1, word);
    return StoredPart{block.define(word, bounds, Op::wrapping_add, {bits, base}), null};
  };
  Value value = read_column(block, column.layout, read);
  if (column.layout.is_plain_text()) value.term = block.define(Word::i64, addresses, value.term);
  return value;
}

}  // namespace pg_gpu::codegen
