#pragma once

// A derived column is computed for all rows of its table, and a small dictionary for all its texts,
// also those that the query would never reach. Both are speculation, and this says which functions
// may take part. Any other is called only for values that have passed all conditions before it.

#include <cstdint>

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/nodes.h"
}

namespace pg_gpu::postgres {

// Where an expression stands. Each allows more than the one before.
enum class Exposure : std::uint8_t {
  // In a statement with row security or a security barrier: leakproof functions, as PostgreSQL has
  // it for a condition that runs ahead of a policy.
  protected_rows,
  // Elsewhere: also pure functions, but for regular expressions, whose time has no bound.
  some_rows,
  // PostgreSQL may compute it for every row itself: all pure functions.
  all_rows,
};

// It gives NULL for NULL, follows no setting, sends no notice, runs no user's code, and holds
// nothing that an error would leave behind. Being immutable promises none of that.
bool is_pure_function(Oid function);

// These raise errors.
bool matches_regular_expression(Node* expression);
bool may_speculate(Node* expression, Exposure exposure);

}  // namespace pg_gpu::postgres
