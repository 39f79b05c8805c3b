#include "postgres/cache/scan/placements.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string_view>

#include "postgres/common/guard.h"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace pg_gpu::postgres {

namespace {

// This session's copy of the table, since every query asks about each of its inputs.
std::map<Oid, Placement> placements;
Oid copied_table = InvalidOid;

std::optional<Placement> placement_named(std::string_view name) {
  constexpr std::array<std::string_view, 4> names{"auto", "pinned", "excluded", "native"};
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Placement>(found - names.begin());
}

Oid placements_table() { return get_relname_relid("placements", get_namespace_oid("gpu", true)); }

void forget_copy(Datum /*argument*/, Oid changed) {
  if (!OidIsValid(changed) || changed == copied_table) copied_table = InvalidOid;
}

void copy_rows(Relation table) {
  TupleDesc columns = RelationGetDescr(table);
  if (table->rd_rel->relkind != RELKIND_RELATION || columns->natts != 2 ||
      TupleDescAttr(columns, 0)->atttypid != REGCLASSOID ||
      TupleDescAttr(columns, 1)->atttypid != TEXTOID) {
    return;
  }
  SysScanDesc scan = systable_beginscan(table, InvalidOid, false, nullptr, 0, nullptr);
  while (HeapTuple row = systable_getnext(scan)) {
    std::array<Datum, 2> values{};
    std::array<bool, 2> nulls{};
    heap_deform_tuple(row, columns, values.data(), nulls.data());
    if (nulls[0] || nulls[1]) continue;
    placements[DatumGetObjectId(values[0])] =
        placement_named(TextDatumGetCString(values[1])).value_or(Placement::automatic);
  }
  systable_endscan(scan);
}

// False if DDL has the table, for which no query should wait.
bool copy_placements() {
  static bool is_watching = false;
  if (!is_watching) CacheRegisterRelcacheCallback(forget_copy, 0);
  is_watching = true;
  placements.clear();
  const Oid id = placements_table();
  if (!OidIsValid(id)) return true;
  if (!ConditionalLockRelationOid(id, AccessShareLock)) return false;
  Relation table = try_relation_open(id, NoLock);
  if (table == nullptr) return true;
  copy_rows(table);
  copied_table = id;
  relation_close(table, AccessShareLock);
  return true;
}

Placement placement_by_id(Oid table) {
  if (!OidIsValid(copied_table) && !copy_placements()) return Placement::native;
  if (placements.empty()) return Placement::automatic;
  auto found = placements.find(table);
  if (found == placements.end() && get_rel_relispartition(table)) {
    const List* ancestors = get_partition_ancestors(table);
    for (int i = 0; i < list_length(ancestors) && found == placements.end(); ++i) {
      found = placements.find(list_nth_oid(ancestors, i));
    }
  }
  return found != placements.end() ? found->second : Placement::automatic;
}

}  // namespace

Placement placement_of(Relation table) {
  return call_postgres([&] { return placement_by_id(RelationGetRelid(table)); });
}

bool is_kept_native(Oid table) { return placement_by_id(table) == Placement::native; }

void store_placement(Oid table, Datum name) {
  const char* given = TextDatumGetCString(name);
  const std::optional<Placement> placement = placement_named(given);
  if (!placement) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid placement \"%s\"", given),
            errhint("Available values: auto, pinned, excluded, native."));
  }
  std::array<Oid, 2> types{REGCLASSOID, TEXTOID};
  std::array values{ObjectIdGetDatum(table), name};
  const auto execute = [&](const char* command) {
    SPI_execute_with_args(command, 2, types.data(), values.data(), nullptr, false, 0);
  };
  SPI_connect();
  // And those of tables that are gone.
  execute(
      "DELETE FROM gpu.placements WHERE relation = $1 OR relation NOT IN (SELECT oid FROM "
      "pg_class)");
  if (placement != Placement::automatic) execute("INSERT INTO gpu.placements VALUES ($1, $2)");
  SPI_finish();
  CacheInvalidateRelcacheByRelid(placements_table());
  CommandCounterIncrement();
}

}  // namespace pg_gpu::postgres
