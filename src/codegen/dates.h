#pragma once

#include "codegen/value.h"
#include "plan/expression.h"

namespace pg_gpu::codegen {

// The day of a finite timestamp.
Term day_of(Block& block, const Term& timestamp);

// Both fail on an infinity.
Value date_part(Block& block, const plan::Expression& call, const Value& moment);
Value date_truncate(Block& block, const plan::Expression& call, const Value& timestamp);

}  // namespace pg_gpu::codegen
