#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "postgres/cache/scan/load_pace.h"
#include "postgres/cache/scan/run_input.h"
#include "postgres/common/postgres.h"
#include "postgres/engine_client/connection.h"

extern "C" {
#include "utils/relcache.h"
#include "utils/snapshot.h"
}

namespace pg_gpu::postgres {

class UnsentRows;

struct PageCounts {
  std::uint64_t from_cache = 0;
  std::uint64_t from_heap = 0;
};

// Opens a run's inputs, and gives the engine exactly the rows of each table that `snapshot` sees:
// cached pages that are still true, and the others from the heap, through `unsent`. Caches what it
// can on the way. Counts pages for each input. The snapshot is an MVCC one, and not SERIALIZABLE.
std::vector<PageCounts> supply_inputs(Connection& connection, std::span<const RunInput> inputs,
                                      Snapshot snapshot, UnsentRows& unsent,
                                      LoadAllowance allowance);

// For pricing: about what share of the table's pages a run would now find in the cache, from 0
// to 1. Sends no message.
double cached_share(Relation table, const Columns& columns);

}  // namespace pg_gpu::postgres
