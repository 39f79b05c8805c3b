#pragma once

#include <cstdint>
#include <vector>

#include "postgres/cache/directory/segment_plan.h"
#include "postgres/cache/load/supply.h"
#include "postgres/cache/scan/heap_view.h"

namespace pg_gpu::postgres {

// Whether this transaction may put what it reads of the table into the cache. One that has altered
// it may not: it could roll back a column's default, which leaves no trace in the table's WAL. One
// that has written to it would find its own pages unsettled.
bool may_publish(Relation table);

struct LoadedPages {
  std::uint64_t cached = 0;
  std::uint64_t loaded = 0;  // Of those, the ones that had to be read.
  bool is_cache_full = false;
  bool is_unfinished = false;                   // Some segments were left for another time.
  std::vector<std::uint32_t> passed_over = {};  // Segments that add nothing to `cached`.
};

// Caches the columns of a cacheable table, with no query to run. Only if `may_publish`.
LoadedPages load_table(Connection& connection, const RunInput& input, HeapView& view,
                       Loading loading, Share share = {});

// Prewarms the segments that `pages` has passed over, each once its present loader has finished,
// and adds them to it. Those that still fail stay listed.
void load_passed_over(Connection& connection, const RunInput& input, LoadedPages& pages);

}  // namespace pg_gpu::postgres
