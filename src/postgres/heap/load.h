#pragma once

#include <cstdint>

#include "postgres/heap/supply.h"

namespace pg_gpu::postgres {

// Whether this transaction may put what it reads into the cache. One that has written may not: it
// could roll back a column's default, which leaves no trace in the table's WAL.
bool may_publish();

// Caches the columns of a cacheable table, stale pages anew, with no query to run. Returns how many
// of its pages are then cached. Only if `may_publish()`.
std::uint64_t load_table(Connection& connection, const RunInput& input, Snapshot snapshot);

}  // namespace pg_gpu::postgres
