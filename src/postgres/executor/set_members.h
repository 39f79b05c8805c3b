#pragma once

#include "column/builder.h"
#include "postgres/common/nodes.h"

namespace pg_gpu::postgres {

// The columns of a protocol::Computed, for calls that have `columns_of_set`. Their sets run side by
// side, and the shorter ones end in NULLs. What an error leaves is freed with the current memory
// context. Throws PostgresError.
column::Batch members_of_sets(List* calls, const column::Batch& arguments);

}  // namespace pg_gpu::postgres
