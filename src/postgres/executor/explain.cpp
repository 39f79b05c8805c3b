#include "postgres/executor/explain.h"

#include <algorithm>

#include "postgres/common/nodes.h"
#include "postgres/executor/explain_details.h"
#include "postgres/executor/fragment_root.h"
#include "postgres/plan_nodes/custom_nodes.h"

extern "C" {
#include "executor/instrument.h"
#include "utils/ruleutils.h"
}

namespace pg_gpu::postgres {
namespace {

struct Explained {
  const FragmentState* fragment_root;
  Naming naming;
  const PlannedStmt* device_plan;
  Bitmapset* shown_subplans;
};

// Stands for an inner operator in EXPLAIN's walk over the plan, and is never executed.
struct DisplayNode {
  CustomScanState node;
  const Explained* explained;
  Plan* device_node;
  const ShownNode* shown;
  const char* subquery;  // Its name, if this is its top.
  List* ancestors;       // In the device plan, for the names of parameters.
};

const ShownNode* find_shown(const FragmentPlan& fragment, const Plan* device_node) {
  for (const ShownNode& shown : fragment.shown) {
    if (shown.plan_node == device_node->plan_node_id) return &shown;
  }
  return nullptr;
}

// Scans of one table share an input, whose pages are read once, and shown at the first of them.
std::uint64_t heap_pages(const FragmentState& fragment_root, const ShownNode& scan) {
  const std::span<const ShownNode> shown = fragment_root.fragment.shown;
  const auto first = std::find_if(shown.begin(), shown.end(), [&](const ShownNode& other) {
    return other.relation != 0 && other.input == scan.input;
  });
  const std::vector<std::uint64_t>& pages = fragment_root.memory->totals.heap_pages;
  return &*first == &scan && !pages.empty() ? pages[scan.input] : 0;
}

void explain_operator(const Explained& explained, Plan* device_node, const ShownNode& shown,
                      List* ancestors, ExplainState* output) {
  Naming naming = explained.naming;
  naming.ancestors = list_concat_copy(ancestors, naming.ancestors);
  if (!shown.is_fed) {
    explain_details(device_node, naming, output);
  } else if (explained.fragment_root->fragment.is_whole()) {
    const Plan* source = source_of_feed(device_node);
    ExplainPropertyText("Source",
                        IsA(source, ValuesScan)       ? "VALUES"
                        : IsA(source, FunctionScan)   ? "function"
                        : IsA(source, RecursiveUnion) ? "recursion"
                                                      : "expressions",
                        output);
  }
  if (shown.relation != 0 &&
      explained.fragment_root->memory->inputs[shown.input].table == nullptr) {
    ExplainPropertyBool("Pruned", true, output);
  } else if (output->analyze && shown.relation != 0) {
    ExplainPropertyUInteger("Heap Pages Read", nullptr, heap_pages(*explained.fragment_root, shown),
                            output);
  }
}

const CustomExecMethods display_methods = [] {
  CustomExecMethods display{};
  display.CustomName = "GpuOperator";
  display.ExplainCustomScan = [](CustomScanState* node, List* /*ancestors*/, ExplainState* output) {
    const auto* self = as<DisplayNode>(node);
    if (self->subquery != nullptr) ExplainPropertyText("Subquery", self->subquery, output);
    explain_operator(*self->explained, self->device_node, *self->shown, self->ancestors, output);
  };
  return display;
}();

// Operators are fused, and have no times of their own: each shows that of the whole run.
decltype(PlanState::instrument) instrumentation(const FragmentState& fragment_root,
                                                const ShownNode& shown) {
  const PlanState& top = fragment_root.node.ss.ps;
  if (top.instrument == nullptr) return nullptr;
#if PG_VERSION_NUM >= 190000
  NodeInstrumentation* counts = InstrAllocNode(top.state->es_instrument, false);
  auto& total = counts->instr.total;
#else
  Instrumentation* counts = InstrAlloc(1, top.state->es_instrument, false);
  auto& total = counts->total;
#endif
  const RunTotals& totals = fragment_root.memory->totals;
  if (shown.yields < totals.operator_rows.size()) {
    counts->nloops = static_cast<double>(totals.runs);
    counts->ntuples = static_cast<double>(totals.operator_rows[shown.yields]);
    counts->startup = total = top.instrument->startup;
  }
  return counts;
}

Plan* display_plan(const Plan* device_node, const ShownNode& shown) {
  CustomScan* display = makeNode(CustomScan);
  display->methods = shown.is_fed ? feed_methods() : fragment_root_methods(device_node);
  display->scan.scanrelid = shown.relation;
  Plan& plan = display->scan.plan;
  plan.startup_cost = device_node->startup_cost;
  plan.total_cost = device_node->total_cost;
  plan.plan_rows = device_node->plan_rows;
  plan.plan_width = device_node->plan_width;
  return &plan;
}

List* display_children(Explained& explained, Plan* device_node, List* ancestors);

DisplayNode* display_node(Explained& explained, Plan* device_node, const ShownNode& shown,
                          List* ancestors) {
  const FragmentState& fragment_root = *explained.fragment_root;
  auto* display = as<DisplayNode>(palloc0(sizeof(DisplayNode)));
  NodeSetTag(display, T_CustomScanState);
  display->node.methods = &display_methods;
  display->node.ss.ps.plan = display_plan(device_node, shown);
  display->node.ss.ps.state = fragment_root.node.ss.ps.state;
  display->node.ss.ps.instrument = instrumentation(fragment_root, shown);
  display->explained = &explained;
  display->device_node = device_node;
  display->shown = &shown;
  display->ancestors = ancestors;
  if (!shown.is_fed) {
    display->node.custom_ps = display_children(explained, device_node, ancestors);
  } else if (!fragment_root.fragment.is_whole() && outerPlanState(&fragment_root.node) == nullptr) {
    // Or else the fallback shows it.
    display->node.custom_ps = lappend(NIL, fragment_root.memory->feeds[shown.input]);
  }
  return display;
}

List* subqueries_of(Plan* node) {
  List* found = NIL;
  const auto collect = [&](void* expressions) {
    any_node(expressions, [&](Node* each) {
      if (IsA(each, SubPlan)) found = lappend(found, each);
      return false;
    });
  };
  collect(node->initPlan);
  collect(node->qual);
  collect(node->targetlist);
  if (IsA(node, HashJoin) || IsA(node, NestLoop)) collect(as<Join>(node)->joinqual);
  if (IsA(node, Result)) collect(as<Result>(node)->resconstantqual);
  return found;
}

List* display_tree(Explained& explained, Plan* device_node, List* ancestors) {
  const ShownNode* shown = find_shown(explained.fragment_root->fragment, device_node);
  return shown != nullptr ? lappend(NIL, display_node(explained, device_node, *shown, ancestors))
                          : display_children(explained, device_node, ancestors);
}

// From PostgreSQL 19 on, the name does not say which kind it is.
const char* title_of(const SubPlan& subquery) {
#if PG_VERSION_NUM >= 190000
  const char* kind = subquery.isInitPlan ? "InitPlan" : "SubPlan";
  return psprintf("%s %s", subquery.subLinkType == CTE_SUBLINK ? "CTE" : kind, subquery.plan_name);
#else
  return subquery.plan_name;
#endif
}

// Those that the fragment has taken in, each once.
List* display_subqueries(Explained& explained, Plan* device_node, List* ancestors) {
  List* nodes = NIL;
  for (SubPlan* subquery : ListOf<SubPlan>(subqueries_of(device_node))) {
    if (bms_is_member(subquery->plan_id, explained.shown_subplans)) continue;
    explained.shown_subplans = bms_add_member(explained.shown_subplans, subquery->plan_id);
    auto* top = nth<Plan>(explained.device_plan->subplans, subquery->plan_id - 1);
    List* inner =
        display_tree(explained, top, lcons(subquery, lcons(device_node, list_copy(ancestors))));
    for (DisplayNode* each : ListOf<DisplayNode>(inner)) {
      if (each->subquery == nullptr) each->subquery = title_of(*subquery);
    }
    nodes = list_concat(nodes, inner);
  }
  return nodes;
}

List* display_children(Explained& explained, Plan* device_node, List* ancestors) {
  List* children = NIL;
  for_each_child(device_node, [&](Plan* child) {
    children = list_concat(
        children, display_tree(explained, child, lcons(device_node, list_copy(ancestors))));
  });
  return list_concat(children, display_subqueries(explained, device_node, ancestors));
}

Bitmapset* scanned_relations(Plan* node) {
  if (node == nullptr) return nullptr;
  Bitmapset* found = IsA(node, Append) ? bms_copy(as<Append>(node)->apprelids) : nullptr;
  if (IsA(node, SeqScan) || IsA(node, SubqueryScan) || IsA(node, CteScan) ||
      IsA(node, ValuesScan) || IsA(node, FunctionScan) || IsA(node, TableFuncScan) ||
      IsA(node, WorkTableScan)) {
    found = bms_make_singleton(static_cast<int>(as<Scan>(node)->scanrelid));
  }
  for_each_child(node, [&](Plan* child) { found = bms_join(found, scanned_relations(child)); });
  return found;
}

int relation_count(const ExplainState& output) {
#if PG_VERSION_NUM >= 180000
  return output.rtable_size;
#else
  return list_length(output.rtable);
#endif
}

Naming naming_of(const FragmentState& fragment_root, List* ancestors, const ExplainState& output) {
  PlannedStmt* device_plan = fragment_root.fragment.device_plan;
  if (device_plan == nullptr) {
    return {output.deparse_cxt, lcons(fragment_root.node.ss.ps.plan, list_copy(ancestors)),
            relation_count(output) > 1, output.rtable};
  }
  Bitmapset* relations = scanned_relations(device_plan->planTree);
  for (Plan* each : ListOf<Plan>(device_plan->subplans))
    relations = bms_join(relations, scanned_relations(each));
  List* names = select_rtable_names_for_explain(device_plan->rtable, relations);
  return {deparse_context_for_plan_tree(device_plan, names), NIL, bms_num_members(relations) > 1,
          device_plan->rtable};
}

void explain_outcome(const FragmentState& fragment_root, ExplainState* output) {
  const FragmentMemory& memory = *fragment_root.memory;
  const bool ran_natively = outerPlanState(&fragment_root.node) != nullptr;
  const FragmentPlan& planned = fragment_root.fragment;
  if (const auto columns = list_length(planned.derivations) - std::ssize(planned.awaited) / 2;
      columns > 0) {
    ExplainPropertyInteger("Derived Columns", nullptr, columns, output);
  }
  if (const auto calls = std::ssize(fragment_root.fragment.backend_calls); calls > 0) {
    ExplainPropertyInteger("Backend Calls", nullptr, calls, output);
    ExplainPropertyList("Backend Computes", backend_work(fragment_root.fragment), output);
    if (output->analyze)
      ExplainPropertyUInteger("Backend Values", nullptr, memory.totals.backend_values, output);
  }
  if (output->analyze) {
    const std::string& device = memory.totals.device;
    ExplainPropertyText("Device", device.empty() ? "none" : device.c_str(), output);
  }
  if (memory.totals.runs != 0 && output->timing) {
    ExplainPropertyUInteger("Interpreted Pipelines", nullptr, memory.totals.interpreted, output);
    ExplainPropertyUInteger("Compiled Pipelines", nullptr, memory.totals.compiled, output);
  }
  if (memory.totals.hedge_ms != 0 && output->timing)
    ExplainPropertyFloat("Hedge Time", "ms", memory.totals.hedge_ms, 3, output);
  if (memory.totals.pieces != 0)
    ExplainPropertyUInteger("Pieces", nullptr, memory.totals.pieces, output);
  if (memory.totals.pieces != 0 || memory.totals.temporary_bytes != 0) {
    ExplainPropertyUInteger("Temporary Space", "kB", memory.totals.temporary_bytes >> 10, output);
  }
  if (ran_natively) {
    ExplainPropertyText(memory.native_reason.chosen ? "Native By Choice" : "Fallback",
                        memory.native_reason.text.c_str(), output);
  }
}

}  // namespace

void explain_fragment_root(CustomScanState* node, List* ancestors, ExplainState* output) {
  const FragmentState& fragment_root = *as<FragmentState>(node);
  const FragmentPlan& fragment = fragment_root.fragment;
  auto* explained = as<Explained>(palloc(sizeof(Explained)));
  *explained = {&fragment_root, naming_of(fragment_root, ancestors, *output),
                fragment.is_whole() ? fragment.device_plan : node->ss.ps.state->es_plannedstmt,
                nullptr};

  // The nodes above the top operator have no line of their own, but may have subqueries.
  Plan* top = fragment.is_whole() ? fragment.device_plan->planTree : outerPlan(node->ss.ps.plan);
  List* above = NIL;
  List* subqueries = NIL;
  while (top->plan_node_id != fragment.shown.back().plan_node) {
    subqueries = list_concat(subqueries, display_subqueries(*explained, top, above));
    above = lcons(top, list_copy(above));
    top = IsA(top, SubqueryScan) ? as<SubqueryScan>(top)->subplan : outerPlan(top);
  }
  const ShownNode& shown = fragment.shown.back();
  explain_operator(*explained, top, shown, above, output);
  explain_outcome(fragment_root, output);
  List* children = shown.is_fed ? lappend(NIL, display_node(*explained, top, shown, above))
                                : display_children(*explained, top, above);
  node->custom_ps = list_concat(children, subqueries);
}

}  // namespace pg_gpu::postgres
