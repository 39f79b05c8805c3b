#pragma once

#include "codegen/ir/value.h"

namespace pg_gpu::codegen {

Value cast(Block& block, const Value& value, plan::Type type);

}  // namespace pg_gpu::codegen
