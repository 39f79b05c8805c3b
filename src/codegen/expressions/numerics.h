#pragma once

// Code for numerics. The callers deal with NULLs, except in a FloatingNumeric.

#include <optional>

#include "codegen/ir/value.h"
#include "plan/expression.h"

namespace pg_gpu::codegen {

Value numeric_arithmetic(Block& block, plan::Function function, const Value& left,
                         const Value& right);
Term negated_numeric(Block& block, const Value& value);

// Fails if `whole_digits` is given, and the result has more before its point.
Value round_numeric(Block& block, const Value& value, plan::Rounding rounding, int scale,
                    std::optional<int> whole_digits = {});

// A numeric with each row's digits at that row's own scale, which may be any.
struct FloatingNumeric {
  Term digits;
  Term scale;
  Flag null;
  Flag is_undefined;  // PostgreSQL would raise an error. It is NULL there.
};

// Both fail in a row whose own digits are too many. The root has the scale of its argument.
FloatingNumeric floating_quotient(Block& block, const Value& dividend, const Value& divisor);
FloatingNumeric floating_root(Block& block, const Value& value);
// Fails in a row whose float is not finite, or is huge or tiny.
FloatingNumeric floating_cast(Block& block, const Value& value);
// A float64, if the scale is one that a device can hold.
Value approximately(Block& block, const FloatingNumeric& value);

struct NumericRange {
  Bounds digits;  // At the largest of the scales.
  Bounds scales;
};
Value at_common_scale(Block& block, const FloatingNumeric& value, NumericRange range);

// Throws unless one division is sure to round as PostgreSQL does.
Term numeric_to_float(Block& block, const Value& value);

}  // namespace pg_gpu::codegen
