#include "postgres/executor/explain.h"

#include <algorithm>

#include "postgres/common/nodes.h"
#include "postgres/executor/exit.h"
#include "postgres/executor/explain_details.h"
#include "postgres/executor/plan_nodes.h"

extern "C" {
#include "executor/instrument.h"
#include "utils/ruleutils.h"
}

namespace pg_gpu::postgres {
namespace {

struct Explained {
  const ExitState* exit;
  Naming naming;
};

// Stands for an inner operator in EXPLAIN's walk over the plan, and is never executed.
struct DisplayNode {
  CustomScanState node;
  const Explained* explained;
  Plan* shape_node;
  const ShownNode* shown;
};

const ShownNode* find_shown(const FragmentPlan& fragment, const Plan* shape_node) {
  for (const ShownNode& shown : fragment.shown) {
    if (shown.plan_node == shape_node->plan_node_id) return &shown;
  }
  return nullptr;
}

// Scans of one table share an input, whose pages are read once, and shown at the first of them.
std::uint64_t heap_pages(const ExitState& exit, const ShownNode& scan) {
  const std::span<const ShownNode> shown = exit.fragment.shown;
  const auto first = std::find_if(shown.begin(), shown.end(), [&](const ShownNode& other) {
    return other.relation != 0 && other.input == scan.input;
  });
  const std::vector<std::uint64_t>& pages = exit.memory->totals.heap_pages;
  return &*first == &scan && !pages.empty() ? pages[scan.input] : 0;
}

void explain_operator(const Explained& explained, Plan* shape_node, const ShownNode& shown,
                      ExplainState* output) {
  explain_details(shape_node, explained.naming, output);
  if (output->analyze && shown.relation != 0) {
    ExplainPropertyUInteger("Heap Pages Read", nullptr, heap_pages(*explained.exit, shown), output);
  }
}

const CustomExecMethods display_methods = [] {
  CustomExecMethods display{};
  display.CustomName = "GpuOperator";
  display.ExplainCustomScan = [](CustomScanState* node, List* /*ancestors*/, ExplainState* output) {
    const auto* self = as<DisplayNode>(node);
    explain_operator(*self->explained, self->shape_node, *self->shown, output);
  };
  return display;
}();

// Operators are fused, and have no times of their own: each shows that of the whole run.
Instrumentation* instrumentation(const ExitState& exit, const ShownNode& shown) {
  const PlanState& top = exit.node.ss.ps;
  if (top.instrument == nullptr) return nullptr;
  Instrumentation* counts = InstrAlloc(1, top.state->es_instrument, false);
  const RunTotals& totals = exit.memory->totals;
  if (shown.yields < totals.operator_rows.size()) {
    counts->nloops = static_cast<double>(totals.runs);
    counts->ntuples = static_cast<double>(totals.operator_rows[shown.yields]);
    counts->startup = counts->total = top.instrument->startup;
  }
  return counts;
}

Plan* display_plan(const Plan* shape_node, const ShownNode& shown) {
  CustomScan* display = makeNode(CustomScan);
  display->methods = is_feed(shape_node) ? feed_methods() : exit_methods(shape_node);
  display->scan.scanrelid = shown.relation;
  Plan& plan = display->scan.plan;
  plan.startup_cost = shape_node->startup_cost;
  plan.total_cost = shape_node->total_cost;
  plan.plan_rows = shape_node->plan_rows;
  plan.plan_width = shape_node->plan_width;
  return &plan;
}

List* display_children(const Explained& explained, Plan* shape_node);

DisplayNode* display_node(const Explained& explained, Plan* shape_node, const ShownNode& shown) {
  const ExitState& exit = *explained.exit;
  auto* display = as<DisplayNode>(palloc0(sizeof(DisplayNode)));
  NodeSetTag(display, T_CustomScanState);
  display->node.methods = &display_methods;
  display->node.ss.ps.plan = display_plan(shape_node, shown);
  display->node.ss.ps.state = exit.node.ss.ps.state;
  display->node.ss.ps.instrument = instrumentation(exit, shown);
  display->explained = &explained;
  display->shape_node = shape_node;
  display->shown = &shown;
  if (!is_feed(shape_node)) {
    display->node.custom_ps = display_children(explained, shape_node);
  } else if (outerPlanState(&exit.node) == nullptr) {  // Or else the fallback shows it.
    display->node.custom_ps = lappend(NIL, exit.memory->feeds[shown.input]);
  }
  return display;
}

List* display_children(const Explained& explained, Plan* shape_node) {
  List* children = NIL;
  for_each_child(shape_node, [&](Plan* child) {
    const ShownNode* shown = find_shown(explained.exit->fragment, child);
    children = shown != nullptr ? lappend(children, display_node(explained, child, *shown))
                                : list_concat(children, display_children(explained, child));
  });
  return children;
}

Bitmapset* scanned_relations(Plan* node) {
  if (IsA(node, SeqScan)) return bms_make_singleton(static_cast<int>(as<Scan>(node)->scanrelid));
  Bitmapset* found = nullptr;
  if (IsA(node, SubqueryScan))
    found = bms_make_singleton(static_cast<int>(as<Scan>(node)->scanrelid));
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

Naming naming_of(const ExitState& exit, List* ancestors, const ExplainState& output) {
  PlannedStmt* shape = exit.fragment.shape;
  if (shape == nullptr) {
    return {output.deparse_cxt, lcons(exit.node.ss.ps.plan, list_copy(ancestors)),
            relation_count(output) > 1};
  }
  Bitmapset* relations = scanned_relations(shape->planTree);
  List* names = select_rtable_names_for_explain(shape->rtable, relations);
  return {deparse_context_for_plan_tree(shape, names), NIL, bms_num_members(relations) > 1};
}

void explain_outcome(const ExitState& exit, ExplainState* output) {
  const ExitMemory& memory = *exit.memory;
  const bool ran_natively = outerPlanState(&exit.node) != nullptr;
  if (output->analyze) {
    const std::string& device = memory.totals.device;
    ExplainPropertyText("Device", device.empty() ? "none" : device.c_str(), output);
  }
  if (ran_natively) {
    ExplainPropertyText(memory.native_reason.chosen ? "Native By Choice" : "Fallback",
                        memory.native_reason.text.c_str(), output);
  }
}

}  // namespace

void explain_exit(CustomScanState* node, List* ancestors, ExplainState* output) {
  const ExitState& exit = *as<ExitState>(node);
  const FragmentPlan& fragment = exit.fragment;
  auto* explained = as<Explained>(palloc(sizeof(Explained)));
  *explained = {&exit, naming_of(exit, ancestors, *output)};

  Plan* shape = outerPlan(fragment.is_whole() ? fragment.shape->planTree : node->ss.ps.plan);
  Plan* top = find_plan_node(shape, fragment.shown.back().plan_node);
  explain_operator(*explained, top, fragment.shown.back(), output);
  explain_outcome(exit, output);
  node->custom_ps = display_children(*explained, top);
}

}  // namespace pg_gpu::postgres
