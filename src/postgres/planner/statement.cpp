#include "postgres/planner/statement.h"

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <utility>

#include "cost/fragment_work.h"
#include "cost/work.h"
#include "postgres/common/guard.h"
#include "postgres/common/trees.h"
#include "postgres/costs/models.h"
#include "postgres/output/printing.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/plan_nodes/standalone.h"
#include "postgres/planner/aggregates/totals.h"
#include "postgres/planner/expressions/size_limits.h"
#include "postgres/planner/paths/paths.h"
#include "postgres/planner/translate/translate.h"
#include "protocol/encoding.h"

extern "C" {
#include "catalog/pg_class_d.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "tcop/pquery.h"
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

// As a boundary's outer plan, its child is not initialised with it, and EXPLAIN can follow Vars
// there.
void make_outer_plan(CustomScan* boundary, Plan* child) {
  outerPlan(boundary) = child;
  boundary->custom_plans = NIL;
  boundary->custom_scan_tlist = references_to(child->targetlist, OUTER_VAR);
}

void collect_fragment_roots(Plan* node, List*& fragment_roots) {
  if (node == nullptr) return;
  check_stack_depth();
  if (is_fragment_root(node) || is_feed(node)) {
    make_outer_plan(as<CustomScan>(node), nth<Plan>(as<CustomScan>(node)->custom_plans, 0));
  }
  if (is_fragment_root(node)) fragment_roots = lappend(fragment_roots, node);
  for_each_child(node, [&](Plan* child) { collect_fragment_roots(child, fragment_roots); });
}

List* fragment_roots_of(const PlannedStmt& device_plan) {
  List* fragment_roots = NIL;
  collect_fragment_roots(device_plan.planTree, fragment_roots);
  for (Plan* subplan : ListOf<Plan>(device_plan.subplans))
    collect_fragment_roots(subplan, fragment_roots);
  return fragment_roots;
}

// A fragment's own nodes are never initialised, unless it falls back; so its fragment root gets
// their InitPlans.
void gather_init_plans(Plan* node, Plan* fragment_root) {
  if (is_feed(node)) return;
  fragment_root->initPlan =
      list_concat(fragment_root->initPlan, std::exchange(node->initPlan, NIL));
  for_each_child(node, [&](Plan* child) { gather_init_plans(child, fragment_root); });
}

// The entry of the native range table for a scan of the device plan, or 0. It is the native entries
// that have their privileges checked.
Index native_relation(const PlannedStmt& native, const PlannedStmt& device_plan, Index scanned) {
  const Oid table = rt_fetch(scanned, device_plan.rtable)->relid;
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

// ModifyTable insists on a NULL constant for a column that is dropped or generated.
List* with_null_constants(List* references, const List* targets) {
  for (int i = 0; i < list_length(targets); ++i) {
    Expr* value = nth<TargetEntry>(targets, i)->expr;
    if (IsA(value, Const) && as<Const>(value)->constisnull)
      nth<TargetEntry>(references, i)->expr = value;
  }
  return references;
}

// For a finished plan of the same rows as `device_rows`.
CustomScan* fragment_root_over(Plan* rows, const Plan& device_rows, bool is_written) {
  CustomScan* fragment_root = makeNode(CustomScan);
  make_outer_plan(fragment_root, rows);
  fragment_root->methods = fragment_root_methods(&device_rows);
  Plan& top = fragment_root->scan.plan;
  top.targetlist = references_to(fragment_root->custom_scan_tlist, INDEX_VAR);
  if (is_written) top.targetlist = with_null_constants(top.targetlist, rows->targetlist);
  top.startup_cost = device_rows.startup_cost;
  top.total_cost = device_rows.total_cost;
  top.plan_rows = device_rows.plan_rows;
  top.plan_width = device_rows.plan_width;
  top.plan_node_id = -1;
  top.extParam = bms_copy(rows->extParam);
  top.allParam = bms_copy(rows->allParam);
  return fragment_root;
}

// The native statement, with a new fragment root over the plan for its rows.
PlannedStmt* wrap_native(const PlannedStmt& native, const PlannedStmt& device_plan) {
  const bool writes = IsA(native.planTree, ModifyTable);
  CustomScan* fragment_root =
      fragment_root_over(plan_for_rows(native), *plan_for_rows(device_plan), writes);
  fragment_root->custom_relids = all_tables(native);

  PlannedStmt* statement = makeNode(PlannedStmt);
  *statement = native;
  statement->planTree = &fragment_root->scan.plan;
  if (writes) {
    ModifyTable* write = makeNode(ModifyTable);
    *write = *as<ModifyTable>(native.planTree);
    outerPlan(write) = std::exchange(statement->planTree, &write->plan);
  }
  statement->jitFlags = PGJIT_NONE;
  statement->relationOids = list_concat_copy(native.relationOids, device_plan.relationOids);
  statement->invalItems = list_concat_copy(native.invalItems, device_plan.invalItems);
  statement->dependsOnRole = native.dependsOnRole || device_plan.dependsOnRole;
  statement->transientPlan = native.transientPlan || device_plan.transientPlan;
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

void add_work(Estimate& estimate, const Translation& translation) {
  const plan::Fragment& fragment = translation.fragment;
  std::vector<double> columns(translation.inputs.size());
  for (const PlannedColumn& column : translation.columns) ++columns[column.input];
  estimate.device_work += cost::work_of(fragment, columns, device_room());
  estimate.device_work += cost::hand_back(fragment.operators.back().estimated_rows,
                                          list_length(translation.result_columns));
  for (const ShownNode& node : translation.shown) {
    if (!node.is_fed) continue;
    estimate.device_work +=
        cost::feed(fragment.operators[node.yields].estimated_rows, columns[node.input]);
  }
}

// And not into a new table or a loop of a DO block. A client's query is planned before its portal
// is active.
bool may_print_rows() {
  constexpr std::array printing{CMDTAG_COPY, CMDTAG_EXECUTE, CMDTAG_EXPLAIN, CMDTAG_SELECT};
  return ActivePortal == nullptr || std::ranges::count(printing, ActivePortal->commandTag) != 0;
}

// If the device computes the whole select list, no row is formed, and the common types are printed
// straight from their columns.
void discount_printing(cost::Work& work, const Translation& translation) {
  double quick = 0;
  for (const TargetEntry* output : ListOf<TargetEntry>(translation.finish)) {
    if (!IsA(output->expr, Var)) return;
    if (is_printed_quickly(type_of(output->expr))) quick += 1.0 / list_length(translation.finish);
  }
  constexpr double saved_share = 0.8;
  for (const cost::Term term : {cost::Term::hand_back_values, cost::Term::returned_values})
    work[term] *= 1 - saved_share * quick;
}

Translation translate(PlannedStmt& device_plan, Plan* top, const Findings& findings,
                      bool is_whole) {
  Translation translation = translate_fragment(device_plan, top, findings, is_whole);
  for (Node* call : translation.requirements.call_expressions) {
    if (call == nullptr || !IsA(call, Aggref)) continue;
    device_plan.invalItems = call_postgres(
        [&] { return with_dependencies_of(*as<Aggref>(call), device_plan.invalItems); });
  }
  return translation;
}

// The part of a plan's cost that is not its fragments'.
Cost native_cost(Plan* node, bool is_native) {
  Cost beneath = 0;
  Cost native_beneath = 0;
  is_native = is_native && !is_fragment_root(node);
  for_each_child(node, [&](Plan* child) {
    beneath += child->total_cost;
    native_beneath += native_cost(child, is_native || is_feed(node));
  });
  if (!is_native) return native_beneath;
  return beneath > node->total_cost ? native_beneath * node->total_cost / beneath
                                    : native_beneath + node->total_cost - beneath;
}

// `whole` is the device plan, if the fragment is all of it.
void attach(CustomScan* fragment_root, Plan* subtree, const Translation& translation,
            Estimate estimate, PlannedStmt* whole) {
  const std::string encoded = protocol::encode(translation.fragment);
  estimate.fingerprint = fingerprint(translation);
  const Requirements& requirements = translation.requirements;
  call_postgres([&] {
    List* parameter_values = NIL;
    for (Expr* value : requirements.parameter_values) {
      parameter_values = lappend(parameter_values, value);
    }
    List* calls = NIL;
    for (Node* call : requirements.call_expressions) calls = lappend(calls, call);
    fragment_root->custom_private =
        pack({encoded, translation.inputs, translation.columns, requirements.parameters,
              parameter_values, requirements.functions, requirements.backend_calls, calls,
              translation.result_columns, translation.finish, translation.derivations,
              translation.awaited, translation.pruning, translation.shown, estimate, whole});
    const ShownNode& top = translation.shown.back();
    fragment_root->methods = fragment_root_methods(find_plan_node(subtree, top.plan_node));
    fragment_root->scan.scanrelid = top.relation;
    // PostgreSQL gives the same set to the relation's other nodes, and growing it would free it.
    fragment_root->custom_relids = bms_copy(fragment_root->custom_relids);
    for (const ShownNode& node : translation.shown) {
      if (node.relation == 0) continue;
      fragment_root->custom_relids =
          bms_add_member(fragment_root->custom_relids, static_cast<int>(node.relation));
    }
  });
}

OffloadedStatement offload_whole(const PlannedStmt& native, PlannedStmt* device_plan,
                                 const Findings& findings, Estimate estimate) {
  // Postponing subqueries leaves a plan that cannot run, and after a refusal parts of this one may.
  if (device_plan->subplans != NIL)
    device_plan = call_postgres([&] { return as<PlannedStmt>(copyObjectImpl(device_plan)); });
  Translation translation = translate(*device_plan, device_plan->planTree, findings, true);
  add_work(estimate, translation);
  if (native.commandType == CMD_SELECT && may_print_rows())
    discount_printing(estimate.device_work, translation);
  for (ShownNode& node : translation.shown) {
    if (node.relation == 0) continue;
    node.relation = native_relation(native, *device_plan, node.relation);
    if (node.relation == 0)
      throw Refusal{
          "the native plan has dropped a table that the device's plan reads; remove that table "
          "from the statement"};
  }
  PlannedStmt* statement = call_postgres([&] { return wrap_native(native, *device_plan); });
  auto* fragment_root = as<CustomScan>(plan_for_rows(*statement));
  attach(fragment_root, outerPlan(device_plan->planTree), translation, estimate, device_plan);
  return {statement, call_postgres([&] { return lappend(NIL, fragment_root); })};
}

// The native ModifyTable finds its columns by their places.
void check_same_columns(const Plan& native, const Plan& device) {
  bool are_same = list_length(native.targetlist) == list_length(device.targetlist);
  for (int i = 0; are_same && i < list_length(native.targetlist); ++i) {
    are_same = type_of(nth<TargetEntry>(native.targetlist, i)->expr) ==
               type_of(nth<TargetEntry>(device.targetlist, i)->expr);
  }
  if (!are_same)
    throw Refusal{
        "the native plan finds them by other columns than the device's plan; compute them into a "
        "temporary table first"};
}

TranslatedStatement offload_write(const PlannedStmt& native, PlannedStmt* device_plan,
                                  const Findings& findings, const Estimate& estimate) {
  try {
    return {in_stage(Stage::writes, [&] {
      check_same_columns(*plan_for_rows(native), *plan_for_rows(*device_plan));
      return offload_whole(native, device_plan, findings, estimate);
    })};
  } catch (const Refusal& found) {
    return {.refusal = found};
  }
}

// PostgreSQL checks a changed row again with these operators alone, and no fragment root to serve
// them.
bool needs_fragment_root(Plan* node) {
  call_postgres(check_stack_depth);
  bool found = is_feed(node) || node->initPlan != NIL;
  for_each_child(node, [&](Plan* child) { found = found || needs_fragment_root(child); });
  return found;
}

// Puts a fragment root beneath the write.
Translation offload_partial_write(PlannedStmt& device_plan, Plan* write, const Findings& findings) {
  Plan* rows = outerPlan(write);
  if (needs_fragment_root(rows)) {
    throw Refusal{
        "a WITH query writes, and its FROM has VALUES, a function or nested subqueries; give "
        "those a WITH query of their own, AS MATERIALIZED"};
  }
  Translation translation = translate(device_plan, write, findings, false);
  outerPlan(write) =
      &call_postgres([&] { return fragment_root_over(rows, *rows, true); })->scan.plan;
  return translation;
}

OffloadedStatement offload_parts(PlannedStmt* device_plan, List* fragment_roots,
                                 const Findings& findings, Estimate estimate) {
  if (list_length(fragment_roots) + list_length(findings.partial_writes) > max_statement_fragments)
    throw Refusal{"it would have over 128 fragments; split the statement"};
  std::vector<Translation> translations;
  for (CustomScan* fragment_root : ListOf<CustomScan>(fragment_roots)) {
    call_postgres([&] { gather_init_plans(outerPlan(fragment_root), &fragment_root->scan.plan); });
    translations.push_back(translate(*device_plan, outerPlan(fragment_root), findings, false));
  }
  for (Plan* top :
       ListOf<Plan>(concatenated(device_plan->subplans, list_with({device_plan->planTree})))) {
    if (top == nullptr || !IsA(top, ModifyTable) ||
        !list_member_int(findings.partial_writes, as<ModifyTable>(top)->epqParam)) {
      continue;
    }
    translations.push_back(in_stage(
        Stage::writes, [&] { return offload_partial_write(*device_plan, top, findings); }));
    push(fragment_roots, outerPlan(top));
  }
  for (const Translation& each : translations) add_work(estimate, each);
  for (int i = 0; i < list_length(fragment_roots); ++i) {
    auto* fragment_root = nth<CustomScan>(fragment_roots, i);
    attach(fragment_root, outerPlan(fragment_root), translations[i], estimate, nullptr);
  }
  return {device_plan, fragment_roots};
}

}  // namespace

OffloadedStatement offload_again(const PlannedStmt& native, const CustomScan& earlier_root,
                                 const FragmentPlan& fragment) {
  for (const ShownNode& node : fragment.shown) {
    if (node.relation != 0 &&
        (std::cmp_greater(node.relation, list_length(native.rtable)) ||
         rt_fetch(node.relation, native.rtable)->relid != fragment.inputs[node.input].table)) {
      return {};
    }
  }
  PlannedStmt* statement = wrap_native(native, *fragment.device_plan);
  auto* root = as<CustomScan>(statement->planTree);
  root->custom_private = pack(fragment);
  root->methods = earlier_root.methods;
  root->scan.scanrelid = earlier_root.scan.scanrelid;
  return {statement, lappend(NIL, root)};
}

TranslatedStatement offload_statement(const PlannedStmt& native, PlannedStmt* device_plan,
                                      const Findings& findings, Estimate estimate) {
  List* fragment_roots = call_postgres([&] { return fragment_roots_of(*device_plan); });
  if (findings.writes_device_rows) return offload_write(native, device_plan, findings, estimate);
  if (fragment_roots == NIL && findings.partial_writes == NIL) return {};
  Refusal refusal{only_with_whole_statement};
  const char* why_partial =
      native.hasModifyingCTE ? "a WITH query writes, so PostgreSQL runs the steps above that write"
                             : nullptr;
  try {
    const bool is_whole = call_postgres(
        [&] { return is_one_fragment(device_plan->planTree, device_plan->subplans); });
    if (is_whole && !native.hasModifyingCTE)
      return {offload_whole(native, device_plan, findings, estimate)};
  } catch (const Refusal& found) {
    refusal = found;
    why_partial = found.reason;
  }
  // A part has no native plan to turn to, and may read more of the recursion than that would.
  if (findings.may_stop_recursion) {
    return {.refusal = {"a LIMIT, an EXISTS or a cursor may be all that ends its recursion, and it "
                        "cannot be offloaded as a whole"}};
  }
  for (const CustomScan* fragment_root : ListOf<CustomScan>(fragment_roots)) {
    if (const Stage stage = stage_that_repeats(*fragment_root); stage != Stage::none)
      return {.refusal = {refusal.reason, stage}};
  }
  estimate.native_parts_ms = estimate.native_ms * native_cost(device_plan->planTree, true) /
                             std::max(native.planTree->total_cost, 1.0);
  try {
    return {.offloaded = offload_parts(device_plan, fragment_roots, findings, estimate),
            .why_partial = why_partial};
  } catch (const Refusal& found) {
    return {.refusal = found};
  }
}

}  // namespace pg_gpu::postgres
