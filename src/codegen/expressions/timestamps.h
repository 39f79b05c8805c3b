#pragma once

// The functions of dates, timestamps and intervals, with their NULLs, infinities and zones.

#include "codegen/ir/scope.h"

namespace pg_gpu::codegen {

Value lower_date_part(Scope& scope, const plan::Expression& call);
// Any other that has a timestamp for its result.
Value lower_timestamp(Scope& scope, const plan::Expression& call);

}  // namespace pg_gpu::codegen
