#include "postgres/policy/cache_demand.h"

#include <algorithm>
#include <cmath>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/load/supply.h"
#include "postgres/cache/scan/placements.h"
#include "postgres/cache/scan/table.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/privileges.h"
#include "postgres/monitoring/workload.h"
#include "postgres/types/pgvector.h"

extern "C" {
#include "catalog/partition.h"
#include "catalog/pg_statistic.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

// Few distinct values take a code each, and others their own width. Raises errors.
double bytes_per_row(Relation table, const protocol::ColumnKey& column, double rows) {
  constexpr double offset_bytes = 4;
  if (!column.derivation.empty()) return column.marks_errors ? 0 : 2;
  if (const std::uint32_t dimensions = estimated_dimensions(column.type, column.modifier))
    return static_cast<double>(dimensions * sizeof(float));
  double width = get_typavgwidth(column.type, column.modifier);
  double distinct = rows;
  // Every role sees the sum, so the statistics are for those who could read them in pg_stats.
  if (!may_read_whole_column(RelationGetRelid(table), column.attribute)) return width;
  if (HeapTuple tuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(RelationGetRelid(table)),
                                        Int16GetDatum(column.attribute), BoolGetDatum(false))) {
    const auto* statistics = as<FormData_pg_statistic>(GETSTRUCT(tuple));
    width = statistics->stawidth;
    if (statistics->stadistinct > 0) distinct = statistics->stadistinct;
    if (statistics->stadistinct < 0) distinct = -statistics->stadistinct * rows;
    ReleaseSysCache(tuple);
  }
  const bool is_text = get_typlen(column.type) < 0 && column.type != NUMERICOID;
  const double code_bytes = distinct < (1 << 8) ? 1 : distinct < (1 << 16) ? 2 : 4;
  return std::min(width + (is_text ? offset_bytes : 0),
                  code_bytes + width * distinct / std::max(rows, 1.0));
}

// Whether they have changed since or not.
double pages_once_cached(const RunInput& input) {
  const AttributeSet wanted = attribute_set(input.columns);
  const LockedDirectory directory;
  double pages = 0;
  for (const Directory::Entry& entry : directory->entries_of(table_key(input.table))) {
    const Contents& contents = entry.segment->contents;
    if ((contents.attributes & wanted) == wanted) pages += contents.pages;
  }
  return pages;
}

// Of a partition, that of the whole table, which is the one to prewarm. Raises errors.
const char* familiar_name(Relation table) {
  const List* ancestors =
      table->rd_rel->relispartition ? get_partition_ancestors(RelationGetRelid(table)) : NIL;
  const char* whole = ancestors != NIL ? get_rel_name(llast_oid(ancestors)) : nullptr;
  return quote_identifier(whole != nullptr ? whole : RelationGetRelationName(table));
}

}  // namespace

const char* why_uncacheable(Relation table) {
  if (placement_of(table) >= Placement::excluded)
    return "its placement keeps it out; gpu.set_placement changes that";
  if (table->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
    return "it is temporary; use an ordinary table for rows that are read often";
  if (table->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED)
    return "it is unlogged; ALTER TABLE ... SET LOGGED changes that";
  if (!RelationNeedsWAL(table)) return "this transaction has made or rewritten it; commit first";
  return snapshots_can_expire() ? "old_snapshot_threshold is set; turn that off"
                                : "it is a catalog, or its access method is not heap";
}

void note_demand(const FragmentPlan& fragment, std::span<const RunInput> inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Relation table = inputs[i].table;
    if (table == nullptr || !is_cacheable(table)) continue;
    const double rows = fragment.inputs[i].rows;
    for (const protocol::ColumnKey& column : inputs[i].columns) {
      WantedColumn wanted{RelationGetRelid(table), table_key(table), column_id(column),
                          fragment.inputs[i].pages, 0};
      if (is_in_workload(wanted)) continue;
      wanted.estimated_bytes =
          rows * call_postgres([&] { return bytes_per_row(table, column, rows); });
      add_to_workload(wanted);
    }
  }
}

NativeNote why_not_cached(std::span<const RunInput> inputs) {
  const RunInput* coldest = nullptr;
  double most_lacking = 0;
  for (const RunInput& input : inputs) {
    if (input.table == nullptr) continue;
    const double lacking = page_count(input.table) * (1 - cached_share(input.table, input.columns));
    if (lacking <= most_lacking) continue;
    coldest = &input;
    most_lacking = lacking;
  }
  // A loader has just finished.
  if (coldest == nullptr) return {NativeCause::cold, cost::not_cached};
  Relation table = coldest->table;
  if (!is_cacheable(table)) {
    return {NativeCause::other, std::string("the table ") + RelationGetRelationName(table) +
                                    " cannot be cached, since " + why_uncacheable(table)};
  }
  const std::string name = call_postgres([&] { return familiar_name(table); });
  if (page_count(table) - pages_once_cached(*coldest) < most_lacking / 2) {
    return {NativeCause::other,
            "many pages of " + name +
                " have changed since they were cached; call gpu.prewarm, or wait for upkeep"};
  }
  return {NativeCause::cold, "the columns of " + name +
                                 " are not cached yet; repeat the statement, or call gpu.prewarm"};
}

}  // namespace pg_gpu::postgres
