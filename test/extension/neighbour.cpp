// An extension for the tests, which behaves as those do that keep a table's rows elsewhere. It has
// state in every relation's fdw_private, and supplies the rows of two tables of one integer column,
// which are 1 to 1000 whatever their heaps hold: those of `by_path` through a path, and those of
// `by_plan` by changing the finished plan.

#include <initializer_list>
#include <utility>

#include "postgres/common/postgres.h"

extern "C" {
#include "access/relation.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "nodes/extensible.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(unlock_written_table);
}

namespace {

constexpr int supplied_rows = 1000;

planner_hook_type next_planner = nullptr;
set_rel_pathlist_hook_type next_scan_hook = nullptr;
set_join_pathlist_hook_type next_join_hook = nullptr;
char own_state = 0;
int plannings = 0;  // That are under way.

struct Supply {
  CustomScanState node;
  int last;
};

TupleTableSlot* next_row(ScanState* node) {
  auto* supply = reinterpret_cast<Supply*>(node);
  TupleTableSlot* slot = ExecClearTuple(node->ss_ScanTupleSlot);
  if (supply->last == supplied_rows) return slot;
  slot->tts_values[0] = Int32GetDatum(++supply->last);
  slot->tts_isnull[0] = false;
  return ExecStoreVirtualTuple(slot);
}

const CustomExecMethods executor_methods = [] {
  CustomExecMethods methods{};
  methods.CustomName = "Neighbour";
  methods.BeginCustomScan = [](CustomScanState* /*node*/, EState* /*estate*/, int /*flags*/) {};
  methods.ExecCustomScan = [](CustomScanState* node) {
    return ExecScan(&node->ss, next_row, nullptr);
  };
  methods.EndCustomScan = [](CustomScanState* /*node*/) {};
  methods.ReScanCustomScan = [](CustomScanState* node) {
    reinterpret_cast<Supply*>(node)->last = 0;
  };
  return methods;
}();

Node* create_state(CustomScan* /*plan*/) {
  auto* state = static_cast<CustomScanState*>(palloc0(sizeof(Supply)));
  NodeSetTag(state, T_CustomScanState);
  state->methods = &executor_methods;
  return reinterpret_cast<Node*>(state);
}

const CustomScanMethods scan_methods{"Neighbour", create_state};

Plan* plan_path(PlannerInfo* /*root*/, RelOptInfo* rel, CustomPath* /*path*/, List* targets,
                List* clauses, List* /*children*/) {
  CustomScan* scan = makeNode(CustomScan);
  scan->scan.plan.targetlist = targets;
  scan->scan.plan.qual = extract_actual_clauses(clauses, false);
  scan->scan.scanrelid = rel->relid;
  scan->methods = &scan_methods;
  return &scan->scan.plan;
}

const CustomPathMethods path_methods{"Neighbour", plan_path, nullptr};

bool is_named(const RangeTblEntry& entry, const char* name) {
  return entry.rtekind == RTE_RELATION && strcmp(get_rel_name(entry.relid), name) == 0;
}

void claim(RelOptInfo* rel) {
  if (plannings == 0) elog(ERROR, "another extension has bypassed the planner hook");
  if (rel->fdw_private != nullptr && rel->fdw_private != &own_state) {
    elog(ERROR, "another extension has written fdw_private");
  }
  rel->fdw_private = &own_state;
}

void on_scan(PlannerInfo* root, RelOptInfo* rel, Index index, RangeTblEntry* entry) {
  claim(rel);
  if (next_scan_hook != nullptr) next_scan_hook(root, rel, index, entry);
  claim(rel);
  if (!is_named(*entry, "by_path")) return;
  CustomPath* path = makeNode(CustomPath);
  path->path.pathtype = T_CustomScan;
  path->path.parent = rel;
  path->path.pathtarget = rel->reltarget;
  path->path.rows = path->path.total_cost = supplied_rows;
  path->methods = &path_methods;
  rel->pathlist = rel->partial_pathlist = NIL;
  add_path(rel, &path->path);
}

void on_join(PlannerInfo* root, RelOptInfo* joined, RelOptInfo* outer, RelOptInfo* inner,
             JoinType type, JoinPathExtraData* extra) {
  if (next_join_hook != nullptr) next_join_hook(root, joined, outer, inner, type, extra);
  for (RelOptInfo* rel : {joined, outer, inner}) claim(rel);
}

void replace_scans(const PlannedStmt& statement, Plan*& node) {
  if (node == nullptr) return;
  replace_scans(statement, node->lefttree);
  replace_scans(statement, node->righttree);
  const auto* heap = reinterpret_cast<const Scan*>(node);
  if (!IsA(node, SeqScan) || !is_named(*rt_fetch(heap->scanrelid, statement.rtable), "by_plan")) {
    return;
  }
  CustomScan* scan = makeNode(CustomScan);
  scan->scan = *heap;
  NodeSetTag(scan, T_CustomScan);
  scan->methods = &scan_methods;
  node = &scan->scan.plan;
}

template <typename... Arguments>
PlannedStmt* plan(Arguments... arguments) {
  ++plannings;
  PlannedStmt* statement = next_planner(arguments...);
  --plannings;
  replace_scans(*statement, statement->planTree);
  for (int i = 0; i < list_length(statement->subplans); ++i) {
    replace_scans(*statement,
                  reinterpret_cast<Plan*&>(list_nth_cell(statement->subplans, i)->ptr_value));
  }
  return statement;
}

}  // namespace

// As extensions do that treat their own tables like catalogs.
extern "C" Datum unlock_written_table(PG_FUNCTION_ARGS) {
  Relation table = relation_open(PG_GETARG_OID(0), AccessShareLock);
  ResourceOwner caller = std::exchange(CurrentResourceOwner, TopTransactionResourceOwner);
  while (CheckRelationLockedByMe(table, RowExclusiveLock, false))
    UnlockRelation(table, RowExclusiveLock);
  CurrentResourceOwner = caller;
  relation_close(table, AccessShareLock);
  return 0;
}

extern "C" void _PG_init() {
  RegisterCustomScanMethods(&scan_methods);
  next_planner = planner_hook != nullptr ? planner_hook : standard_planner;
  planner_hook = plan;
  next_scan_hook = std::exchange(set_rel_pathlist_hook, on_scan);
  next_join_hook = std::exchange(set_join_pathlist_hook, on_join);
}
