#pragma once

#include "codegen/scope.h"

namespace pg_gpu::codegen {

Value lower_comparison(Scope& scope, const plan::Expression& comparison);
Value lower_in_list(Scope& scope, const plan::Expression& in_list);

}  // namespace pg_gpu::codegen
