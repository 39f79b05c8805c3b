#pragma once

// Which expressions are computed as a table is read, and cached as derived columns. All of it
// throws PostgresError.

#include <vector>

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace pg_gpu::postgres {

// The expression's one column, of texts or documents, if it applies nothing else to it than
// constants and pure functions; and those functions. Null otherwise.
const Var* derivable_from(Expr* expression, std::vector<Oid>& functions);

// Whether the column has too many distinct values for the backend to go through in every run.
bool is_worth_deriving(Oid table, AttrNumber attribute);

}  // namespace pg_gpu::postgres
