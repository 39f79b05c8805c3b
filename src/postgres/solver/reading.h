#pragma once

// A problem's rows, read with the caller's privileges. All of it throws PostgresError and
// ProblemError.

#include "postgres/common/postgres.h"
#include "solver/constraints.h"

namespace pg_gpu::postgres {

// Returns whether its utilities are of an integer type.
bool read_problem(Oid relation, solver::Constraints& constraints);

// Of a jsonb array of messages, each an array of objects with the columns of a problem.
void read_messages(Datum messages, solver::Constraints& constraints);

solver::Utility utility_of_numeric(Datum numeric);

// They lie in the array, which is in the current memory context if it had to be detoasted.
std::vector<std::string_view> texts_of(Datum array, const char* column);

}  // namespace pg_gpu::postgres
