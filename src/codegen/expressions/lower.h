#pragma once

#include "codegen/expressions/numerics.h"
#include "codegen/ir/scope.h"
#include "plan/expression.h"

namespace pg_gpu::codegen {

// Generates the code of an expression.
Value lower(Scope& scope, const plan::Expression& expression);
// Of a quotient or a root of numerics.
FloatingNumeric lower_floating(Scope& scope, const plan::Expression& call);

}  // namespace pg_gpu::codegen
