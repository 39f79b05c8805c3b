#pragma once

// One background worker keeps the tables that are in use current. It serves one database at a time,
// and stays for as long as that is being written.

#include <vector>

#include "postgres/common/postgres.h"

namespace pg_gpu::postgres {

// The one that has waited longest comes first.
std::vector<Oid> databases_due_for_upkeep();

// In a worker that is connected to a database. Raises errors.
void keep_database_current(const volatile bool& is_told_to_leave);

}  // namespace pg_gpu::postgres
