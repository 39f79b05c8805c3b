#pragma once

#include "codegen/ir/scope.h"

namespace pg_gpu::codegen {

Value lower_length(Scope& scope, const plan::Expression& call);
// Of substring, left and right. Throws if the result might be too long for a slice.
Value lower_slice(Scope& scope, const plan::Expression& call);

}  // namespace pg_gpu::codegen
