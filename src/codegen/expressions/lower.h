#pragma once

#include "codegen/expressions/numerics.h"
#include "codegen/ir/scope.h"
#include "plan/expression.h"

namespace pg_gpu::codegen {

// Generates the code of an expression.
Value lower(Scope& scope, const plan::Expression& expression);
struct Doubtful {
  Value value;
  Flag doubt;  // True in the rows for which that may not be PostgreSQL's.
};
Doubtful lower_with_doubt(Scope& scope, const plan::Expression& formula);
// Of a quotient or a root of numerics, or a float's cast to one.
FloatingNumeric lower_floating(Scope& scope, const plan::Expression& call);

}  // namespace pg_gpu::codegen
