#include "postgres/views/working_set.h"

#include <algorithm>
#include <map>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/maintenance/engine_cache.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"
#include "postgres/common/result_rows.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/monitoring/workload.h"

extern "C" {
#include "miscadmin.h"
#include "utils/syscache.h"

PG_FUNCTION_INFO_V1(pg_gpu_read_working_set);
}

namespace pg_gpu::postgres {
namespace {

// Another database's tables cannot be looked up.
bool may_still_exist(const protocol::TableKey& table) {
  return call_postgres([&] {
    return table.database == MyDatabaseId
               ? OidIsValid(relation_stored_in(table))
               : SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(table.database));
  });
}

double pages_held(const protocol::CachedColumn& column) {
  const LockedDirectory directory;
  double pages = 0;
  for (const protocol::SegmentUse& held : column.segments) {
    if (const Segment* segment = directory->find(column.table, held.segment))
      pages += segment->contents.pages;
  }
  return pages;
}

}  // namespace

WorkingSet working_set() {
  std::map<std::pair<protocol::TableKey, std::uint64_t>, WantedColumn> wanted;
  for (const WantedColumn& column : columns_of_workload()) {
    if (may_still_exist(column.table)) wanted[{column.table, column.column}] = column;
  }
  WorkingSet set;
  for (const protocol::CachedColumn& column : cached_columns()) {
    const auto found = wanted.find({column.table, column_id(column.column)});
    const double pages = found != wanted.end() ? pages_held(column) : 0;
    if (pages == 0) continue;
    found->second.estimated_bytes =
        static_cast<double>(column.bytes) * std::max(found->second.pages / pages, 1.0);
    set.cached_bytes += column.bytes;
    set.host_bytes += column.bytes - column.device_bytes;
  }
  for (const auto& [key, column] : wanted)
    set.bytes += static_cast<std::uint64_t>(column.estimated_bytes);
  return set;
}

extern "C" Datum pg_gpu_read_working_set(PG_FUNCTION_ARGS) {
  const ResultRows rows = ResultRows::start(fcinfo);
  const WorkingSet set = called_by_postgres(working_set);
  const std::uint64_t host_limit = called_by_postgres([]() -> std::uint64_t {
    const auto device = known_device();
    return device ? device->host_memory_allowed : 0;
  });
  rows.add(set.bytes, set.cached_bytes, set.host_bytes, host_limit);
  return 0;
}

}  // namespace pg_gpu::postgres
