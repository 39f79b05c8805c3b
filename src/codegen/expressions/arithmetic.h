#pragma once

#include "codegen/ir/value.h"
#include "plan/expression.h"

namespace pg_gpu::codegen {

// `call` gives the function and the result's type.
Value binary_arithmetic(Block& block, const plan::Expression& call, const Value& left,
                        const Value& right);
Value unary_arithmetic(Block& block, const plan::Expression& call, const Value& value);

}  // namespace pg_gpu::codegen
