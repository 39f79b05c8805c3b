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

}  // namespace

NativeFloor native_floor(const PlannedStmt& statement, Demand demand) {
  SureWork sure{statement};
  sure.add(statement.planTree, demand);
  return {sure.rows, learned_model().milliseconds(sure.work), sure.stops_early};
}

}  // namespace pg_gpu::postgres
