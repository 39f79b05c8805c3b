#pragma once

// Code for numerics. The callers deal with NULLs.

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

// Throws unless one division is sure to round as PostgreSQL does.
Term numeric_to_float(Block& block, const Value& value);

}  // namespace pg_gpu::codegen
