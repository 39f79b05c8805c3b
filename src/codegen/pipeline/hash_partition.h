#pragma once

#include <vector>

#include "codegen/ir/scope.h"

namespace pg_gpu::codegen {

// An int32 below `count`, by a hash that depends only on the keys' values and on `seed`: not on
// their ranges, scales or dictionaries, which differ from one piece of a table to the next.
Value hash_partition_of(Scope& scope, const std::vector<plan::Expression>& keys, int seed,
                        int count);

}  // namespace pg_gpu::codegen
