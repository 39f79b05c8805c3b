#pragma once

// The two custom nodes. A fragment root tops a fragment and hands its rows to PostgreSQL; its outer
// plan is the fallback. A feed lies in that plan, wherever native rows enter the fragment.

#include "postgres/common/nodes.h"

extern "C" {
#include "nodes/extensible.h"
#include "nodes/params.h"
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// The executor says how their states are made.
using CreateState = Node* (*)(CustomScan*);
void register_plan_nodes(CreateState create_fragment_root, CreateState create_feed);

// For a fragment root, or a node of EXPLAIN's, named after the operator that `device_node` becomes.
const CustomScanMethods* fragment_root_methods(const Plan* device_node);
const CustomScanMethods* feed_methods();

bool is_fragment_root(const Plan* node);
bool is_feed(const Plan* node);
// The plan whose rows a fragment's input has. Not all lie beneath a feed.
inline Plan* source_of_feed(Plan* node) { return is_feed(node) ? outerPlan(node) : node; }
// The RecursiveUnion that a WITH query's plan is, if any.
inline Plan* recursion_of(Plan* top) {
  while (top != nullptr && (is_fragment_root(top) || IsA(top, Result))) top = outerPlan(top);
  return top != nullptr && IsA(top, RecursiveUnion) ? top : nullptr;
}
inline bool has_recursion(const PlannedStmt& statement) {
  for (Plan* subplan : ListOf<Plan>(statement.subplans)) {
    if (recursion_of(subplan) != nullptr) return true;
  }
  return false;
}

// From which the planner estimates, but which it does not take for constants. Raises errors.
ParamListInfo as_estimates(const List* constants);

// A fragment root's custom_exprs are the values of its native plan's parameters, if that is a kept
// one. Otherwise the plan has the statement's `own`.
inline ParamListInfo native_parameters(Plan* fragment_root, ParamListInfo own) {
  const List* constants = as<CustomScan>(fragment_root)->custom_exprs;
  return constants != NIL ? as_estimates(constants) : own;
}

// The plan of the rows that a statement returns, or of those that it writes.
inline Plan* plan_for_rows(const PlannedStmt& statement) {
  return IsA(statement.planTree, ModifyTable) ? outerPlan(statement.planTree) : statement.planTree;
}

// Calls `visit` for each child of a node, SubPlans aside.
template <typename Visit>
void for_each_child(Plan* node, Visit visit) {
  List* more = NIL;
  switch (nodeTag(node)) {
    case T_Append: more = as<Append>(node)->appendplans; break;
    case T_MergeAppend: more = as<MergeAppend>(node)->mergeplans; break;
    case T_BitmapAnd: more = as<BitmapAnd>(node)->bitmapplans; break;
    case T_BitmapOr: more = as<BitmapOr>(node)->bitmapplans; break;
    case T_CustomScan: more = as<CustomScan>(node)->custom_plans; break;
    case T_SubqueryScan: visit(as<SubqueryScan>(node)->subplan); break;
    default: break;
  }
  if (outerPlan(node) != nullptr) visit(outerPlan(node));
  if (innerPlan(node) != nullptr) visit(innerPlan(node));
  for (Plan* child : ListOf<Plan>(more)) visit(child);
}

// Whether the plan has a node of another extension. That may supply a table's rows from elsewhere
// than its heap, or change what the nodes beneath it yield, so no device can stand in for them.
bool involves_other_extension(const PlannedStmt& statement);
inline constexpr const char* run_by_other_extension = "another extension runs a part of its plan";

// Null if there is none with that plan_node_id.
Plan* find_plan_node(Plan* tree, int id);
Plan* find_plan_node(const PlannedStmt& statement, int id);

}  // namespace pg_gpu::postgres
