#include "postgres/costs/native_floor.h"

#include "postgres/costs/models.h"
#include "postgres/costs/native_work.h"
#include "postgres/plan_nodes/custom_nodes.h"

extern "C" {
#include "miscadmin.h"
}

namespace pg_gpu::postgres {
namespace {

struct SureWork {
  void add(Plan* node, Demand demand) {
    check_stack_depth();
    for (const SubPlan* first : ListOf<SubPlan>(node->initPlan)) add_init_plan(*first, demand);
    switch (nodeTag(node)) {
      case T_SeqScan: return add_scan(*as<Scan>(node), NIL, demand);
      case T_IndexScan: return add_scan(*as<Scan>(node), as<IndexScan>(node)->indexqual, demand);
      case T_IndexOnlyScan:
        return add_scan(*as<Scan>(node), as<IndexOnlyScan>(node)->indexqual, demand);
      case T_Limit:
        if (as<Limit>(node)->limitCount != nullptr) demand = Demand::first_row;
        break;
      case T_Gather: processes = processes_at_once(as<Gather>(node)->num_workers); break;
      case T_GatherMerge: processes = processes_at_once(as<GatherMerge>(node)->num_workers); break;
      case T_NestLoop: return add(outerPlan(node), demand);  // Which may have no row.
      case T_Result:
        if (as<Result>(node)->resconstantqual != nullptr) return;
        break;
      default:
        if (holds_all_its_input(*node)) demand = Demand::all_rows;
    }
    for_each_child(node, [&](Plan* child) { add(child, demand); });
  }

  void add_init_plan(const SubPlan& call, Demand demand) {
    auto* plan = nth<Plan>(statement.subplans, call.plan_id - 1);
    if (plan == nullptr) return;
    add(plan, call.subLinkType == EXISTS_SUBLINK ? Demand::first_row
              : call.subLinkType == CTE_SUBLINK  ? demand
                                                 : Demand::all_rows);
  }

  void add_scan(const Scan& scan, const List* index_bounds, Demand demand) {
    stops_early = stops_early || demand == Demand::first_row;
    if (demand == Demand::first_row || index_bounds != NIL) return;
    const TableSize size = table_size(statement, scan);
    const bool is_shared = scan.plan.parallel_aware;
    const double share = is_shared ? 1.0 / processes : 1;
    rows += size.rows;
    work[cost::Term::native_scanned_pages] += share * size.pages;
    work[is_shared ? cost::Term::native_parallel_rows : cost::Term::native_scanned_rows] +=
        share * size.rows;
  }

  const PlannedStmt& statement;
  double processes = 1;  // Under the last Gather.
  double rows = 0;
  cost::Work work = {};
  bool stops_early = false;
};

struct RecursionSearch {
  bool finds_stopped(Plan* node, Demand demand) {
    if (node == nullptr) return false;
    check_stack_depth();
    if (IsA(node, RecursiveUnion) && demand == Demand::first_row) return true;
    if (IsA(node, CteScan) && finds_stopped_in(as<CteScan>(node)->ctePlanId, demand)) return true;
    if (calls_stopped(node->initPlan) || calls_stopped(node->qual) ||
        calls_stopped(node->targetlist)) {
      return true;
    }
    if (holds_all_its_input(*node)) demand = Demand::all_rows;
    if (may_stop_its_input(node)) demand = Demand::first_row;
    const bool is_loop = IsA(node, NestLoop);
    const bool wants_one_match =
        is_loop && (as<Join>(node)->jointype == JOIN_SEMI || as<Join>(node)->jointype == JOIN_ANTI);
    bool found = (is_loop || IsA(node, HashJoin)) && calls_stopped(as<Join>(node)->joinqual);
    for_each_child(node, [&](Plan* child) {
      const bool is_stopped = wants_one_match && child == innerPlan(node);
      found = found || finds_stopped(child, is_stopped ? Demand::first_row : demand);
    });
    return found;
  }

  static bool may_stop_its_input(Plan* node) {
    return (IsA(node, Limit) && as<Limit>(node)->limitCount != nullptr) ||
           (IsA(node, WindowAgg) && as<WindowAgg>(node)->runCondition != NIL);
  }

  bool calls_stopped(List* expressions) {
    return any_node(expressions, [&](Node* node) {
      const auto* call = as<SubPlan>(node);
      if (!IsA(node, SubPlan) || call->subLinkType == CTE_SUBLINK) return false;
      const bool reads_all = call->useHashTable || call->subLinkType == EXPR_SUBLINK ||
                             call->subLinkType == ARRAY_SUBLINK;
      return finds_stopped_in(call->plan_id, reads_all ? Demand::all_rows : Demand::first_row);
    });
  }

  bool finds_stopped_in(int plan_id, Demand demand) {
    const int search = 2 * plan_id + static_cast<int>(demand);
    if (bms_is_member(search, searched)) return false;
    searched = bms_add_member(searched, search);
    return finds_stopped(nth<Plan>(statement.subplans, plan_id - 1), demand);
  }

  const PlannedStmt& statement;
  Bitmapset* searched = nullptr;
};

}  // namespace

bool may_stop_recursion(const PlannedStmt& statement, Demand demand) {
  return has_recursion(statement) &&
         RecursionSearch{statement}.finds_stopped(statement.planTree, demand);
}

NativeFloor native_floor(const PlannedStmt& statement, Demand demand) {
  if (may_stop_recursion(statement, demand)) return {0, 0, true};
  SureWork sure{statement};
  sure.add(statement.planTree, demand);
  return {sure.rows, learned_model().milliseconds(sure.work), sure.stops_early};
}

}  // namespace pg_gpu::postgres
