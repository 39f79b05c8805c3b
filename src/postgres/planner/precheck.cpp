#include "postgres/planner/precheck.h"

#include "postgres/cache/scan/placements.h"
#include "postgres/common/nodes.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/paths/eligibility.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_class_d.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr const char* locks_rows = "it locks rows, with FOR UPDATE or the like";

// WHERE CURRENT OF needs such a plan's scan as it is.
bool is_updatable_cursor(Plan* node) {
  while (node != nullptr) {
    switch (nodeTag(node)) {
      case T_Limit:
      case T_Result: node = outerPlan(node); break;
      case T_SubqueryScan: node = as<SubqueryScan>(node)->subplan; break;
      case T_Append:
      case T_SeqScan:
      case T_SampleScan:
      case T_IndexScan:
      case T_IndexOnlyScan:
      case T_BitmapHeapScan:
      case T_TidScan:
      case T_TidRangeScan:
      case T_ForeignScan:
      case T_CustomScan: return true;
      default: return false;
    }
  }
  return false;
}

bool has_user_table(const List* range_table) {
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(range_table)) {
    if (is_user_table(*entry)) return true;
  }
  return false;
}

const char* objection_to_call(Oid function) {
  switch (function) {
#if PG_VERSION_NUM >= 170000
    case F_PG_COLUMN_TOAST_CHUNK_ID:
#endif
    case F_PG_COLUMN_COMPRESSION:
    case F_PG_COLUMN_SIZE:
      return "it calls pg_column_size or the like, which needs values as the heap stores them";
    case F_SET_CONFIG:
      return "it calls set_config, whose effect a device would miss; call that beforehand";
    default: return nullptr;
  }
}

}  // namespace

bool has_extension() { return OidIsValid(get_extension_oid("pg_gpu", true)); }

bool may_read_user_table(const Query& query) {
  int index = 0;
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(query.rtable)) {
    if (++index == query.resultRelation && query.commandType == CMD_INSERT) continue;
    // A function in FROM may be inlined.
    if (is_user_table(*entry) || entry->relkind == RELKIND_PARTITIONED_TABLE ||
        entry->rtekind == RTE_SUBQUERY || entry->rtekind == RTE_FUNCTION) {
      return true;
    }
  }
  return query.hasSubLinks || query.cteList != NIL;
}

const char* objection_to_query(const Query& query) {
  if (query.rowMarks != NIL) return locks_rows;
  if (query.commandType != CMD_SELECT && InNoForceRLSOperation())
    return "it enforces a foreign key";
  return IsInParallelMode() ? "it is part of a parallel operation" : nullptr;
}

const char* objection_to_plan(Query* query, const PlannedStmt& native, int cursor_options) {
  if ((cursor_options & CURSOR_OPT_FAST_PLAN) != 0 && is_updatable_cursor(native.planTree)) {
    return "WHERE CURRENT OF could use the cursor";
  }
  for (const PlanRowMark* mark : ListOf<PlanRowMark>(native.rowMarks)) {
    if (mark->strength != LCS_NONE) return locks_rows;
  }
  if (!has_user_table(native.rtable)) return reads_no_table;
  if (!engine_expected()) return "there is no device; gpu.self_test() says why";
  if (!has_extension()) return "the database lacks the extension; run CREATE EXTENSION pg_gpu";
  if (involves_other_extension(native)) return run_by_other_extension;
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(native.rtable)) {
    if (is_user_table(*entry) && is_kept_native(entry->relid))
      return psprintf("the placement of %s is native; gpu.set_placement changes that",
                      entry->eref->aliasname);
  }
  const char* objection = nullptr;
  any_node_of_query(query, [&](Node* node) {
    if (IsA(node, FuncExpr)) objection = objection_to_call(as<FuncExpr>(node)->funcid);
    return objection != nullptr;
  });
  return objection;
}

}  // namespace pg_gpu::postgres
