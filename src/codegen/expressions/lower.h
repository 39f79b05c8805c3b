#pragma once

#include "codegen/ir/scope.h"
#include "plan/expression.h"

namespace pg_gpu::codegen {

// Generates the code of an expression.
Value lower(Scope& scope, const plan::Expression& expression);

}  // namespace pg_gpu::codegen
