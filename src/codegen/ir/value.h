#pragma once

#include <functional>

#include "codegen/ir/block.h"
#include "codegen/ir/layout.h"
#include "plan/value.h"

namespace pg_gpu::codegen {

// An SQL value in generated code.
struct Value {
  plan::Type type;
  Term term;
  Flag null = never;

  // A numeric's term is its digits at `scale`, which is the same in every row, and an interval's is
  // its span. So comparisons need no representation, and that is most often a constant.
  int scale = 0;
  Term representation = literal(0);

  // A text's term is a code in this, or else an address.
  std::shared_ptr<const Dictionary> dictionary;
  std::uint32_t longest_text = 0;

  // The same, with another term.
  Value with(const Term& other_term, const Flag& other_null) const;
};

Value make_value(plan::Type type, const Term& term, const Flag& null);
Value boolean(const Flag& flag, const Flag& null = never);
Flag is_true(Block& block, const Value& value);
Flag is_false(Block& block, const Value& value);

// The values of an integer, a date, a timestamp or the digits of a numeric.
Bounds bounds_of_kind(plan::Kind kind);
// A float about which nothing is known.
Term define_float(Block& block, plan::Kind kind, const Operand& number);
// In f64.
Operand float_quotient(Block& block, const Operand& dividend, const Operand& divisor);

// The integer that stands for a value in a column, and back.
Term stored_form(Block& block, const Value& value);
Term from_stored_form(Block& block, plan::Kind kind, const Term& stored);
// An integer that equals and sorts as the value does, if it is no text.
Term comparable_form(Block& block, const Value& value);
inline constexpr Bounds finite_numerics{-plan::max_finite_digits, plan::max_finite_digits};
// Applies `change` to a numeric's digits, and leaves NaN and the infinities as they are.
Term change_finite(Block& block, const Value& value,
                   const std::function<Term(const Term&)>& change);
// An exact value's digits at a scale that is no smaller than its own.
Term digits_at(Block& block, const Value& value, int scale);
// 10^exponent. Throws if no numeric can have that scale, which is all that some callers want.
Int128 scale_factor(int exponent);

// How a column is written, with all that is known of the value.
ColumnLayout layout_of(Block& block, const Value& value);

// What a row has in a column's values or representations.
struct StoredPart {
  Term term;
  Flag null = never;
};
using PartReader = std::function<StoredPart(const PartLayout& part, bool representations)>;
Value read_column(Block& block, const ColumnLayout& layout, const PartReader& reader);
// The value in a row; or NULL where that is `missing`, and then nothing is read.
Value read_at(Block& block, const PlacedColumn& column, const Operand& row, const Flag& missing);

}  // namespace pg_gpu::codegen
