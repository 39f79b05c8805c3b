#pragma once

// Shares a long backend call out among parallel workers and their leader. They take the rows of
// arguments in chunks. The first error ends it all, since a worker can have no subtransaction; the
// caller then computes the chunks that are missing.

#include <optional>
#include <vector>

#include "column/column.h"
#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace pg_gpu::postgres {

struct Chunk {
  std::uint64_t end = 0;                 // The row after its last.
  std::optional<column::Batch> results;  // As Results::finish gives them.
};

// For the rows from `first` on, of which each takes about `row_seconds`. No chunks if workers are
// not allowed or would not pay. Throws PostgresError if the statement is cancelled.
std::vector<Chunk> evaluate_in_parallel(Expr* call, const column::Batch& arguments,
                                        std::uint64_t first, double row_seconds,
                                        ExprContext* context);

}  // namespace pg_gpu::postgres
