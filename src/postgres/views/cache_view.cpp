// The functions behind gpu.cache, and its total in gpu.devices.

#include <algorithm>
#include <optional>
#include <vector>

#include "postgres/cache/directory/segment_plan.h"
#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/maintenance/engine_cache.h"
#include "postgres/cache/scan/derivation.h"
#include "postgres/cache/scan/table.h"
#include "postgres/cache/wal/follower.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/privileges.h"
#include "postgres/common/result_rows.h"
#include "postgres/engine_client/engine_state.h"

extern "C" {
#include "access/relation.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/ruleutils.h"

PG_FUNCTION_INFO_V1(pg_gpu_read_cache);
PG_FUNCTION_INFO_V1(pg_gpu_read_cache_used);
}

namespace pg_gpu::postgres {

namespace {

// Null if the table is gone or is being altered: looking at the cache waits for no lock.
Relation try_to_open(const protocol::TableKey& key) {
  const Oid id = relation_stored_in(key);
  if (!OidIsValid(id) || !ConditionalLockRelationOid(id, AccessShareLock)) return nullptr;
  Relation table = try_relation_open(id, AccessShareLock);
  UnlockRelationOid(id, AccessShareLock);
  return table;
}

bool is_column_of(Relation table, const protocol::ColumnKey& column) {
  const AttrNumber number = column.attribute;
  if (number > RelationGetNumberOfAttributes(table) || !stored_type(table, number)) return false;
  const protocol::ColumnKey stored = column_key(table, number);
  return stored.type == column.type && stored.modifier == column.modifier;
}

// Nothing if the directory has dropped the table, and the engine is about to.
std::optional<double> current_share(const protocol::CachedColumn& column, BlockNumber pages) {
  const LockedDirectory directory;
  if (directory->entries_of(column.table).empty()) return {};
  std::uint64_t current = 0;
  for (const protocol::SegmentUse& held : column.segments) {
    Segment* segment = directory->find(column.table, held.segment);
    if (segment == nullptr || segment->current.number == 0 ||
        held.version < segment->contents.first_version)
      continue;
    current += current_pages({column.table, held.segment, segment}, pages);
  }
  return pages == 0 ? 1 : static_cast<double>(current) / pages;
}

const char* location_of(const protocol::CachedColumn& column) {
  const auto device = known_device();
  if (!device || device->kind == "host") return "host";
  return column.device_bytes == column.bytes ? "device"
         : column.device_bytes == 0          ? "host"
                                             : "both";
}

// Null for a stored column. Another role's constants, such as the words of its searches, are its
// own.
const char* expression_of(Relation table, const std::string& derivation) {
  if (derivation.empty() || !call_postgres(may_see_all_statistics) ||
      Derivation(derivation).names_dropped_object()) {
    return nullptr;
  }
  return call_postgres([&] {
    return deparse_expression(
        as<Node>(stringToNode(derivation.c_str())),
        deparse_context_for(RelationGetRelationName(table), RelationGetRelid(table)), false, false);
  });
}

void add_row(ResultRows rows, Relation table, const protocol::CachedColumn& column) {
  if (column.column.marks_errors || !is_column_of(table, column.column)) return;
  const std::optional<double> share = current_share(column, page_count(table));
  if (!share) return;
  const char* location = location_of(column);
  const char* expression = expression_of(table, column.column.derivation);
  call_postgres([&] {
    const AttrNumber number = column.column.attribute;
    if (!may_read_whole_column(RelationGetRelid(table), number)) return;
    const NameData& name = attribute_of(table, number)->attname;
    rows.add(RelationGetRelid(table), NullableDatum{NameGetDatum(&name), false}, column.bytes,
             column.encoding.c_str(), location, *share, column.uses, column.device_bytes,
             expression);
  });
}

void list_cache(ResultRows rows) {
  follow_wal_for(SnapshotBounds(GetActiveSnapshot()));
  for (const protocol::CachedColumn& column : cached_columns()) {
    if (column.table.database != MyDatabaseId) continue;
    Relation table = call_postgres([&] { return try_to_open(column.table); });
    if (table == nullptr) continue;
    add_row(rows, table, column);
    call_postgres([&] { relation_close(table, AccessShareLock); });
  }
}

}  // namespace

}  // namespace pg_gpu::postgres

Datum pg_gpu_read_cache(PG_FUNCTION_ARGS) {
  using namespace pg_gpu::postgres;
  const ResultRows rows = ResultRows::start(fcinfo);
  called_by_postgres([&] { list_cache(rows); });
  PG_RETURN_VOID();
}

Datum pg_gpu_read_cache_used(FunctionCallInfo /*call*/) {
  using namespace pg_gpu::postgres;
  return UInt64GetDatum(called_by_postgres(cached_bytes));
}
