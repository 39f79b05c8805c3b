#pragma once

#include "codegen/expressions/numerics.h"
#include "codegen/ir/scope.h"
#include "plan/expression.h"

namespace pg_gpu::codegen {

// Generates the code of an expression.
Value lower(Scope& scope, const plan::Expression& expression);
// True in the rows for which that code may not give PostgreSQL's value.
Flag doubt_in(Scope& scope, const plan::Expression& formula);
// Of a quotient or a root of numerics, or a float's cast to one.
FloatingNumeric lower_floating(Scope& scope, const plan::Expression& call);

}  // namespace pg_gpu::codegen
