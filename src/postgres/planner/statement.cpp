#include "postgres/planner/statement.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "cost/fragment_work.h"
#include "cost/work.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/executor/plan_nodes.h"
#include "postgres/executor/readiness.h"
#include "postgres/planner/paths.h"
#include "postgres/planner/size_limits.h"
#include "postgres/planner/translate.h"
#include "protocol/encoding.h"

extern "C" {
#include "catalog/pg_class_d.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
}

namespace pg_gpu::postgres {
namespace {

// A target list that passes on the columns of another, with their names.
List* references_to(const List* targets, int varno) {
  List* references = NIL;
  for (TargetEntry* target : ListOf<TargetEntry>(targets)) {
    TargetEntry* reference = flatCopyTargetEntry(target);
    reference->expr = as<Expr>(makeVarFromTargetEntry(varno, target));
    references = lappend(references, reference);
  }
  return references;
}

// As an edge's outer plan, its child is not initialised with it, and EXPLAIN can follow Vars there.
void make_outer_plan(CustomScan* edge, Plan* child) {
  outerPlan(edge) = child;
  edge->custom_plans = NIL;
  edge->custom_scan_tlist = references_to(child->targetlist, OUTER_VAR);
}

void collect_exits(Plan* node, List*& exits) {
  if (node == nullptr) return;
  check_stack_depth();
  if (is_exit(node) || is_feed(node)) {
    make_outer_plan(as<CustomScan>(node), nth<Plan>(as<CustomScan>(node)->custom_plans, 0));
  }
  if (is_exit(node)) exits = lappend(exits, node);
  for_each_child(node, [&](Plan* child) { collect_exits(child, exits); });
}

List* exits_of(const PlannedStmt& shape) {
  List* exits = NIL;
  collect_exits(shape.planTree, exits);
  for (Plan* subplan : ListOf<Plan>(shape.subplans)) collect_exits(subplan, exits);
  return exits;
}

// A fragment's own nodes are never initialised, unless it falls back; so its Exit gets their
// InitPlans.
void gather_init_plans(Plan* node, Plan* exit) {
  if (is_feed(node)) return;
  exit->initPlan = list_concat(exit->initPlan, std::exchange(node->initPlan, NIL));
  for_each_child(node, [&](Plan* child) { gather_init_plans(child, exit); });
}

// The entry of the native range table for a scan of the shape plan, or 0. It is the native entries
// that have their privileges checked.
Index native_relation(const PlannedStmt& native, const PlannedStmt& shape, Index scanned) {
  const Oid table = rt_fetch(scanned, shape.rtable)->relid;
  Index found = 0;
  for (Index i = list_length(native.rtable); i > 0; --i) {
    const RangeTblEntry* entry = rt_fetch(i, native.rtable);
    if (entry->rtekind == RTE_RELATION && entry->relid == table && found != scanned) found = i;
  }
  return found;
}

Bitmapset* all_tables(const PlannedStmt& statement) {
  Bitmapset* tables = nullptr;
  int index = 0;
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(statement.rtable)) {
    ++index;
    if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW) {
      tables = bms_add_member(tables, index);
    }
  }
  return tables;
}

// The native statement, with a new Exit over its plan.
PlannedStmt* wrap_native(const PlannedStmt& native, const PlannedStmt& shape) {
  CustomScan* exit = makeNode(CustomScan);
  make_outer_plan(exit, native.planTree);
  exit->custom_relids = all_tables(native);
  Plan& top = exit->scan.plan;
  top.targetlist = references_to(exit->custom_scan_tlist, INDEX_VAR);
  top.startup_cost = shape.planTree->startup_cost;
  top.total_cost = shape.planTree->total_cost;
  top.plan_rows = shape.planTree->plan_rows;
  top.plan_width = shape.planTree->plan_width;
  top.plan_node_id = -1;
  top.extParam = bms_copy(native.planTree->extParam);
  top.allParam = bms_copy(native.planTree->allParam);

  PlannedStmt* statement = makeNode(PlannedStmt);
  *statement = native;
  statement->planTree = &top;
  statement->jitFlags = PGJIT_NONE;
  statement->relationOids = list_concat_copy(native.relationOids, shape.relationOids);
  statement->invalItems = list_concat_copy(native.invalItems, shape.invalItems);
  statement->dependsOnRole = native.dependsOnRole || shape.dependsOnRole;
  statement->transientPlan = native.transientPlan || shape.transientPlan;
  return statement;
}

std::uint64_t fingerprint(const Translation& translation) {
  plan::Fragment fragment = translation.fragment;
  for (plan::Operator& each : fragment.operators) each.estimated_rows = 0;
  std::string identity = protocol::encode(fragment) + std::to_string(MyDatabaseId);
  for (const PlannedColumn& column : translation.columns) {
    identity += ' ' + std::to_string(translation.inputs[column.input].table) + '.' +
                std::to_string(column.attribute);
  }
  return std::hash<std::string>{}(identity);
}

void add_work(Outlook& outlook, const Translation& translation) {
  const plan::Fragment& fragment = translation.fragment;
  std::vector<double> columns(translation.inputs.size());
  for (const PlannedColumn& column : translation.columns) ++columns[column.input];
  outlook.device_work += cost::work_of(fragment, columns, device_room());
  outlook.device_work += cost::hand_back(fragment.operators.back().estimated_rows,
                                         list_length(translation.result_columns));
  for (const ShownNode& node : translation.shown) {
    if (!node.is_fed) continue;
    outlook.device_work +=
        cost::feed(fragment.operators[node.yields].estimated_rows, columns[node.input]);
  }
  outlook.kernels += cost::kernels_of(fragment);
}

// The part of a plan's cost that is not its fragments'.
Cost native_cost(Plan* node, bool is_native) {
  Cost beneath = 0;
  Cost native_beneath = 0;
  is_native = is_native && !is_exit(node);
  for_each_child(node, [&](Plan* child) {
    beneath += child->total_cost;
    native_beneath += native_cost(child, is_native || is_feed(node));
  });
  if (!is_native) return native_beneath;
  return beneath > node->total_cost ? native_beneath * node->total_cost / beneath
                                    : native_beneath + node->total_cost - beneath;
}

// `whole` is the shape statement, if the fragment is all of it.
void attach(CustomScan* exit, Plan* subtree, const Translation& translation, Outlook outlook,
            PlannedStmt* whole) {
  const std::string encoded = protocol::encode(translation.fragment);
  outlook.fingerprint = fingerprint(translation);
  const Requirements& requirements = translation.requirements;
  call_postgres([&] {
    List* parameter_values = NIL;
    for (Expr* value : requirements.parameter_values) {
      parameter_values = lappend(parameter_values, value);
    }
    List* calls = NIL;
    for (Node* call : requirements.call_expressions) calls = lappend(calls, call);
    exit->custom_private =
        pack({encoded, translation.inputs, translation.columns, requirements.parameters,
              parameter_values, requirements.functions, requirements.backend_calls, calls,
              translation.result_columns, translation.finish, translation.derivations,
              translation.pruning, translation.shown, outlook, whole});
    const ShownNode& top = translation.shown.back();
    exit->methods = exit_methods(find_plan_node(subtree, top.plan_node));
    exit->scan.scanrelid = top.relation;
    for (const ShownNode& node : translation.shown) {
      if (node.relation == 0) continue;
      exit->custom_relids = bms_add_member(exit->custom_relids, static_cast<int>(node.relation));
    }
  });
}

OffloadedStatement offload_whole(const PlannedStmt& native, PlannedStmt* shape,
                                 const Findings& findings, Outlook outlook) {
  Translation translation =
      translate_fragment(*shape, *as<CustomScan>(shape->planTree), findings, true);
  add_work(outlook, translation);
  for (ShownNode& node : translation.shown) {
    if (node.relation == 0) continue;
    node.relation = native_relation(native, *shape, node.relation);
    if (node.relation == 0) throw Refusal{"it reads a table that the native plan does not"};
  }
  PlannedStmt* statement = call_postgres([&] { return wrap_native(native, *shape); });
  attach(as<CustomScan>(statement->planTree), outerPlan(shape->planTree), translation, outlook,
         shape);
  return {statement, call_postgres([&] { return lappend(NIL, statement->planTree); })};
}

OffloadedStatement offload_parts(PlannedStmt* shape, List* exits, const Findings& findings,
                                 Outlook outlook) {
  if (list_length(exits) > max_statement_fragments) throw Refusal{"it has too many fragments"};
  std::vector<Translation> translations;
  for (CustomScan* exit : ListOf<CustomScan>(exits)) {
    call_postgres([&] { gather_init_plans(outerPlan(exit), &exit->scan.plan); });
    translations.push_back(translate_fragment(*shape, *exit, findings, false));
    add_work(outlook, translations.back());
  }
  for (int i = 0; i < list_length(exits); ++i) {
    auto* exit = nth<CustomScan>(exits, i);
    attach(exit, outerPlan(exit), translations[i], outlook, nullptr);
  }
  return {shape, exits};
}

bool any_is_correlated(const List* exits) {
  for (const CustomScan* exit : ListOf<CustomScan>(exits)) {
    if (is_correlated_exit(*exit)) return true;
  }
  return false;
}

}  // namespace

OffloadedStatement offload_statement(const PlannedStmt& native, PlannedStmt* shape,
                                     const Findings& findings, Outlook outlook) {
  List* exits = call_postgres([&] { return exits_of(*shape); });
  if (exits == NIL) return {};
  Refusal refusal{"the rest of the statement is not one fragment"};
  try {
    if (is_one_fragment(shape->planTree)) return offload_whole(native, shape, findings, outlook);
  } catch (const Refusal& found) {
    refusal = found;
  }
  if (any_is_correlated(exits)) return {.refusal = {refusal.reason, Stage::correlation}};
  outlook.native_parts_ms = outlook.native_ms * native_cost(shape->planTree, true) /
                            std::max(native.planTree->total_cost, 1.0);
  try {
    return offload_parts(shape, exits, findings, outlook);
  } catch (const Refusal& found) {
    return {.refusal = found};
  }
}

}  // namespace pg_gpu::postgres
