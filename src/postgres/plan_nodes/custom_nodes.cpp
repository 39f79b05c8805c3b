#include "postgres/plan_nodes/custom_nodes.h"

extern "C" {
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
}

namespace pg_gpu::postgres {
namespace {

// EXPLAIN takes a node's name from its methods, so each name has its own.
CustomScanMethods scan{"GpuScan", nullptr};
CustomScanMethods filter{"GpuFilter", nullptr};
CustomScanMethods join{"GpuJoin", nullptr};
CustomScanMethods aggregate{"GpuAggregate", nullptr};
CustomScanMethods sort{"GpuSort", nullptr};
CustomScanMethods limit{"GpuLimit", nullptr};
CustomScanMethods append{"GpuAppend", nullptr};
CustomScanMethods window{"GpuWindow", nullptr};
CustomScanMethods unique{"GpuUnique", nullptr};
CustomScanMethods set_operation{"GpuSetOp", nullptr};
CustomScanMethods with_query{"GpuCteScan", nullptr};
CustomScanMethods expand{"GpuExpand", nullptr};
CustomScanMethods recursion{"GpuRecursiveUnion", nullptr};
CustomScanMethods work_table{"GpuWorkTableScan", nullptr};
CustomScanMethods feed{"GpuFeed", nullptr};

bool creates(const Plan* node, CreateState create_state) {
  return IsA(node, CustomScan) &&
         reinterpret_cast<const CustomScan*>(node)->methods->CreateCustomScanState == create_state;
}

bool has_foreign_node(const PlannedStmt& statement, Plan* node) {
  if (node == nullptr) return false;
  check_stack_depth();
  bool found = IsA(node, CustomScan) && !is_fragment_root(node) && !is_feed(node);
  if (IsA(node, ForeignScan) && as<Scan>(node)->scanrelid != 0) {
    const RangeTblEntry* table = rt_fetch(as<Scan>(node)->scanrelid, statement.rtable);
    found = table->relkind != RELKIND_FOREIGN_TABLE;
  }
  for_each_child(node, [&](Plan* child) { found = found || has_foreign_node(statement, child); });
  return found;
}

}  // namespace

bool involves_other_extension(const PlannedStmt& statement) {
  for (Plan* subplan : ListOf<Plan>(statement.subplans)) {
    if (has_foreign_node(statement, subplan)) return true;
  }
  return has_foreign_node(statement, statement.planTree);
}

void register_plan_nodes(CreateState create_fragment_root, CreateState create_feed) {
  for (auto* methods : {&scan, &filter, &join, &aggregate, &sort, &limit, &append, &window, &unique,
                        &set_operation, &with_query, &expand, &recursion, &work_table, &feed}) {
    methods->CreateCustomScanState = methods == &feed ? create_feed : create_fragment_root;
    RegisterCustomScanMethods(methods);
  }
}

const CustomScanMethods* fragment_root_methods(const Plan* device_node) {
  switch (nodeTag(device_node)) {
    case T_SeqScan: return &scan;
    case T_HashJoin:
    case T_NestLoop: return &join;
    case T_Agg: return &aggregate;
    case T_Sort: return &sort;
    case T_Limit: return &limit;
    case T_Append:
    case T_MergeAppend: return &append;
    case T_WindowAgg: return &window;
    case T_Unique: return &unique;
    case T_SetOp: return &set_operation;
    case T_CteScan: return &with_query;
    case T_RecursiveUnion: return &recursion;
    case T_WorkTableScan: return &work_table;
    case T_TableFuncScan:
    case T_FunctionScan:
    case T_ProjectSet: return &expand;
    default: return &filter;
  }
}

const CustomScanMethods* feed_methods() { return &feed; }

bool is_fragment_root(const Plan* node) { return creates(node, scan.CreateCustomScanState); }

bool is_feed(const Plan* node) { return creates(node, feed.CreateCustomScanState); }

Plan* find_plan_node(Plan* tree, int id) {
  check_stack_depth();
  Plan* found = tree->plan_node_id == id ? tree : nullptr;
  for_each_child(tree, [&](Plan* child) {
    if (found == nullptr) found = find_plan_node(child, id);
  });
  return found;
}

Plan* find_plan_node(const PlannedStmt& statement, int id) {
  Plan* found = find_plan_node(statement.planTree, id);
  for (Plan* subplan : ListOf<Plan>(statement.subplans)) {
    if (found == nullptr && subplan != nullptr) found = find_plan_node(subplan, id);
  }
  return found;
}

ParamListInfo as_estimates(const List* constants) {
  ParamListInfo values = makeParamList(list_length(constants));
  for (int i = 0; i < list_length(constants); ++i) {
    const auto* constant = nth<Const>(constants, i);
    values->params[i] = {constant->constvalue, false, 0, constant->consttype};
  }
  return values;
}

}  // namespace pg_gpu::postgres
