#pragma once

// A device cannot tell whether two values of citext or jsonb are equal, or two texts under a
// nondeterministic collation. It joins them on their hashes, which the backend computes for each
// distinct value. The backend then compares the distinct pairs that have met.
//
// These raise errors.

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace pg_gpu::postgres {

bool is_device_equality(const OpExpr& test);

// For each of a join's conditions that only PostgreSQL can test and that it could hash, a condition
// that the hashes are equal. NIL if the join has a key without those.
List* equal_hashes(const List* conditions);

}  // namespace pg_gpu::postgres
