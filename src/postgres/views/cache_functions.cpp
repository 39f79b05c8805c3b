// gpu.prewarm, gpu.evict and gpu.set_placement.

#include <cstdint>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/load/load.h"
#include "postgres/cache/load/parallel_load.h"
#include "postgres/cache/load/segment_span.h"
#include "postgres/cache/maintenance/engine_cache.h"
#include "postgres/cache/scan/placements.h"
#include "postgres/cache/scan/table.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"
#include "postgres/common/privileges.h"
#include "postgres/policy/cache_demand.h"

extern "C" {
#include "access/relation.h"
#include "access/sysattr.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

PG_FUNCTION_INFO_V1(pg_gpu_prewarm);
PG_FUNCTION_INFO_V1(pg_gpu_evict);
PG_FUNCTION_INFO_V1(pg_gpu_set_placement);
}

namespace pg_gpu::postgres {

namespace {

constexpr int engine_patience_ms = 30'000;

Relation open_table(Oid id) {
  Relation table = try_relation_open(id, AccessShareLock);
  if (table == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("relation with OID %u does not exist", id));
  }
  const char kind = table->rd_rel->relkind;
  if (kind != RELKIND_RELATION && kind != RELKIND_MATVIEW && kind != RELKIND_PARTITIONED_TABLE) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a table or materialized view", RelationGetRelationName(table)),
            kind == RELKIND_VIEW ? errhint("Name the tables that the view reads.") : 0);
  }
  return table;
}

// Calls `visit` for each table with rows of its own, of `root` and its partitions or children.
template <typename Visit>
void for_each_member(Relation root, Visit visit) {
  List* members = find_all_inheritors(RelationGetRelid(root), AccessShareLock, nullptr);
  for (int i = 0; i < list_length(members); ++i) {
    Relation member = relation_open(list_nth_oid(members, i), NoLock);
    if (RELKIND_HAS_STORAGE(member->rd_rel->relkind)) visit(member);
    relation_close(member, NoLock);
  }
}

[[noreturn]] void deny(Relation table) {
  ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
          errmsg("permission denied for table %s", RelationGetRelationName(table)),
          errdetail("Prewarming a column takes the right to read it in every row."));
  pg_unreachable();
}

AttributeSet readable_columns(Relation table) {
  AttributeSet columns;
  for (AttrNumber number = 1; number <= RelationGetNumberOfAttributes(table); ++number) {
    if (TupleDescAttr(RelationGetDescr(table), number - 1)->attisdropped) continue;
    columns[number] = may_read_whole_column(RelationGetRelid(table), number);
  }
  if (columns.none()) deny(table);
  return columns;
}

// Its place in an AttributeSet.
std::size_t named_column(Relation table, const char* name) {
  const AttrNumber number = get_attnum(RelationGetRelid(table), name);
  const bool is_ctid = number == SelfItemPointerAttributeNumber;
  if (number <= 0 && !is_ctid) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("column \"%s\" of relation \"%s\" does not exist", name,
                   RelationGetRelationName(table)));
  }
  if (!may_read_whole_column(RelationGetRelid(table), number)) deny(table);
  if (!stored_type(table, number)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("column \"%s\" cannot be cached", name),
            errdetail("It is a virtual generated column."),
            errhint("Name the columns that it is computed from."));
  }
  return is_ctid ? ctid_bit : number;
}

AttributeSet named_columns(Relation table, ArrayType* names) {
  Datum* elements = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  deconstruct_array(names, TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &count);
  if (count == 0) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the list of columns must not be empty"),
            errhint("Leave the list out to cache all columns."));
  }
  AttributeSet columns;
  for (int i = 0; i < count; ++i) {
    if (nulls[i]) {
      ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
              errmsg("a column's name must not be null"));
    }
    columns[named_column(table, TextDatumGetCString(elements[i]))] = true;
  }
  return columns;
}

// A partition may number its columns otherwise than its parent.
AttributeSet same_columns(Relation root, const AttributeSet& columns, Relation member) {
  AttributeSet translated;
  translated[ctid_bit] = columns[ctid_bit];
  for (AttrNumber number = 1; number <= RelationGetNumberOfAttributes(root); ++number) {
    if (!columns[number]) continue;
    const char* name = NameStr(TupleDescAttr(RelationGetDescr(root), number - 1)->attname);
    translated[get_attnum(RelationGetRelid(member), name)] = true;
  }
  return translated;
}

std::uint64_t load_or_raise(Relation table, const AttributeSet& columns, bool may_retry = true) {
  try {
    Connection connection(engine_patience_ms);
    const RunInput input = table_input(table, stored_columns(table, columns));
    LoadedPages pages;
    // Sharing and compressing its texts may make room for more.
    for (bool has_grown = true; has_grown;) {
      const std::uint64_t before = pages.cached;
      load_in_parallel(connection, input, GetActiveSnapshot(), Loading::prewarm);
      FixedView view(table, GetActiveSnapshot());
      pages = load_table(connection, input, view, Loading::prewarm);
      // The load may have shown that the vectors do not fit their segments.
      if (!pages.is_cache_full && SpanChoice(table, input.columns).shorten(connection, input.role))
        return load_or_raise(table, columns, may_retry);
      const std::uint32_t span = segment_span(table, input.columns);
      load_passed_over(connection, input, pages);
      if (!pages.is_cache_full && segment_span(table, input.columns) < span)
        return load_or_raise(table, columns, may_retry);
      connection.request<protocol::Done>(protocol::ShrinkTexts{table_key(table)});
      has_grown = pages.is_cache_full && pages.cached > before;
    }
    if (pages.is_cache_full) {
      call_postgres([&] {
        ereport(WARNING,
                errmsg("table \"%s\" is too large for the cache", RelationGetRelationName(table)),
                errdetail("Queries read the pages that did not fit from the heap."),
                errhint("Name fewer columns, or raise pg_gpu.host_memory_limit. Only a superuser "
                        "displaces what other roles are using."));
      });
    } else if (!pages.passed_over.empty()) {
      call_postgres([&] {
        ereport(
            WARNING,
            errmsg("some pages of table \"%s\" were passed over", RelationGetRelationName(table)),
            errdetail("Another process is still loading them, or has loaded them since this "
                      "transaction's snapshot, or there was no room for them."),
            errhint("Call gpu.prewarm again in a new transaction. If this warning remains, "
                    "raise pg_gpu.max_cached_segments."));
      });
    }
    return pages.cached;
  } catch (const DeviceFailure& failed) {
    if (failed.engine_lost && may_retry) return load_or_raise(table, columns, false);
    const bool is_full = failed.failure.kind == protocol::FailureKind::out_of_memory;
    call_postgres([&] {
      ereport(ERROR,
              errcode(is_full ? ERRCODE_OUT_OF_MEMORY : ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
              errmsg("could not cache table \"%s\": %s", RelationGetRelationName(table),
                     failed.failure.reason.c_str()));
    });
    pg_unreachable();
  }
}

std::uint64_t prewarm(Relation root, const AttributeSet& columns) {
  std::uint64_t pages = 0;
  for_each_member(root, [&](Relation member) {
    if (!called_by_postgres([&] { return is_cacheable(member); })) {
      const char* cause = called_by_postgres([&] { return why_uncacheable(member); });
      ereport(WARNING, errmsg("table \"%s\" cannot be cached", RelationGetRelationName(member)),
              errdetail("That is because %s.", cause));
      return;
    }
    if (!may_publish(member)) {
      ereport(WARNING,
              errmsg("table \"%s\" is not cached from a transaction that has changed or locked it",
                     RelationGetRelationName(member)),
              errhint("Call gpu.prewarm after the commit."));
      return;
    }
    const AttributeSet own_columns = same_columns(root, columns, member);
    pages += called_by_postgres([&] { return load_or_raise(member, own_columns); });
  });
  return pages;
}

void evict(Relation table) {
  const protocol::TableKey key = table_key(table);
  LockedDirectory()->drop_table(key);
  drop_from_engine({key});
}

// Every run tells the engine too, which sets it right after a rollback.
void apply_placement(Relation table) {
  const Placement placement = placement_of(table);
  if (placement >= Placement::excluded) {
    evict(table);
  } else {
    const protocol::TableKey key = table_key(table);
    LockedDirectory()->set_pinned(key, placement == Placement::pinned);
    pin_in_engine(key, placement == Placement::pinned);
  }
}

}  // namespace

}  // namespace pg_gpu::postgres

Datum pg_gpu_prewarm(PG_FUNCTION_ARGS) {
  using namespace pg_gpu::postgres;
  if (PG_ARGISNULL(0)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("the table must not be null"));
  }
  Relation table = open_table(PG_GETARG_OID(0));
  const AttributeSet columns =
      PG_ARGISNULL(1) ? readable_columns(table) : named_columns(table, PG_GETARG_ARRAYTYPE_P(1));
  const std::uint64_t pages = prewarm(table, columns);
  relation_close(table, NoLock);
  PG_RETURN_INT64(static_cast<int64>(pages));
}

Datum pg_gpu_evict(PG_FUNCTION_ARGS) {
  using namespace pg_gpu::postgres;
  Relation table = open_table(PG_GETARG_OID(0));
  require_ownership(RelationGetRelid(table));
  for_each_member(table, [](Relation member) { called_by_postgres([&] { evict(member); }); });
  relation_close(table, NoLock);
  PG_RETURN_VOID();
}

Datum pg_gpu_set_placement(PG_FUNCTION_ARGS) {
  using namespace pg_gpu::postgres;
  Relation table = open_table(PG_GETARG_OID(0));
  store_placement(RelationGetRelid(table), PG_GETARG_DATUM(1));
  for_each_member(table, [](Relation member) {
    CacheInvalidateRelcache(member);  // And with it, prepared plans.
    called_by_postgres([&] { apply_placement(member); });
  });
  relation_close(table, NoLock);
  PG_RETURN_VOID();
}
