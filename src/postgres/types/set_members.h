#pragma once

#include "column/builder.h"
#include "postgres/common/nodes.h"

extern "C" {
#include "executor/tuptable.h"
}

namespace pg_gpu::postgres {

// The columns of a protocol::Computed, for calls that have `columns_of_set`. Their sets run side by
// side, and the shorter ones end in NULLs. What an error leaves is freed with the current memory
// context. Throws PostgresError, and std::bad_alloc past `most_bytes`.
column::Batch members_of_sets(List* calls, const column::Batch& arguments,
                              TupleTableSlot* argument_row, std::size_t most_bytes);

}  // namespace pg_gpu::postgres
