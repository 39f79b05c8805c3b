#include "codegen/ir/value.h"

#include <fmt/format.h>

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

std::pair<Term, Flag> read_part(Block& block, const PartLayout& part, const CodeSource& source) {
  const Bounds bounds{part.range.min, part.range.max};
  const Word word = word_for(bounds);
  const std::string code = part.width == 0 ? "1" : source.code;
  // Unsigned, since a base and a code may each be out of the word's range when their sum is not.
  const char* bits = word == Word::i32 ? "u32" : word == Word::i64 ? "u64" : "u128";
  return {block.define(word, bounds, fmt::format("{0}({1}) + {0}({2})", bits, code, source.base)),
          part.range.has_nulls ? block.test(code + " == 0") : never};
}

}  // namespace

Value Value::with(Term other_term, Flag other_null) const {
  Value other = *this;
  other.term = std::move(other_term);
  other.null = std::move(other_null);
  return other;
}

Value make_value(plan::Type type, Term term, Flag null) {
  Value value;
  value.type = type;
  return value.with(std::move(term), std::move(null));
}

Value boolean(const Flag& flag, const Flag& null) {
  return make_value({Kind::boolean}, {flag, Word::boolean, {0, 1}}, null);
}

Flag is_true(Block& block, const Value& value) {
  return block.both(value.term.as(Word::boolean), negation(value.null));
}

Flag is_false(Block& block, const Value& value) {
  return block.both(negation(value.term.as(Word::boolean)), negation(value.null));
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

Term define_float(Block& block, Kind kind, const std::string& expression) {
  return kind == Kind::float32 ? block.define(Word::f32, all_floats<float>(), expression)
                               : block.define(Word::f64, all_floats<double>(), expression);
}

Term stored_form(Block& block, const Value& value) {
  const Term& term = value.term;
  if (term.word == Word::boolean) return block.define(Word::i32, term.bounds, term.text);
  if (!plan::is_float(value.type.kind)) return term;
  return block.define(word_for(term.bounds), term.bounds, "ordered_bits(" + term.text + ")");
}

Term from_stored_form(Block& block, Kind kind, const Term& stored) {
  if (!plan::is_float(kind)) return stored;
  const bool narrow = kind == Kind::float32;
  return block.define(narrow ? Word::f32 : Word::f64, stored.bounds,
                      "float_of_ordered(" + stored.as(narrow ? Word::i32 : Word::i64) + ")");
}

Term comparable_form(Block& block, const Value& value) {
  Term stored = stored_form(block, value);
  constexpr Int128 negative_zero = -1;
  if (!plan::is_float(value.type.kind) || !stored.bounds.contains({negative_zero, negative_zero})) {
    return stored;
  }
  return select(block, compare(block, stored, "==", literal(negative_zero)), literal(0), stored);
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

const char* code_type(std::uint8_t width) {
  switch (width) {
    case 1: return "u8";
    case 2: return "u16";
    case 4: return "u32";
    case 8: return "u64";
    default: return "u128";
  }
}

Value read_column(Block& block, const ColumnLayout& layout, const PartReader& reader) {
  auto [stored, null] = read_part(block, layout.values, reader(layout.values, false));
  Value value = make_value(layout.type, from_stored_form(block, layout.type.kind, stored), null);
  value.scale = layout.scale;
  const PartLayout& representations = layout.representations;
  value.representation =
      representations.range.min == representations.range.max
          ? literal(representations.range.min)
          : read_part(block, representations, reader(representations, true)).first;
  value.dictionary = layout.dictionary;
  value.longest_text = layout.longest_text;
  return value;
}

Value read_at(Block& block, const PlacedColumn& column, const std::string& row,
              const Flag& missing) {
  const ColumnLayout& stored = column.layout;
  ColumnLayout layout = stored;
  if (missing != never) {
    layout.values.range.has_nulls = true;
    layout.values.width = std::max<std::uint8_t>(stored.values.width, 1);
  }
  Arguments& arguments = block.arguments();
  Value value = read_column(block, layout, [&](const PartLayout& part, bool representations) {
    const std::uint8_t width = (representations ? stored.representations : stored.values).width;
    const std::string array =
        arguments.word(representations ? column.representations : column.values);
    std::string code =
        width == 0 ? "1" : fmt::format("element<{}>({}, {})", code_type(width), array, row);
    // The representation of a NULL must still be a valid one.
    if (missing != never)
      code = fmt::format("({} ? {} : {})", missing, representations ? 1 : 0, code);
    const Word word = word_for({part.range.min, part.range.max});
    return CodeSource{code, arguments.integer(part.range.min - 1, word).text};
  });
  if (layout.is_plain_text()) value.term = block.define(Word::i64, addresses, value.term.text);
  return value;
}

}  // namespace pg_gpu::codegen
