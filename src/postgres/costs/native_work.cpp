// PostgreSQL's units mean different times in different nodes, and count an addition of numerics as
// one of integers. So a plan's cost is split up by the kind of node, and dear functions are
// counted.

#include "postgres/costs/native_work.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "postgres/costs/signature.h"
#include "postgres/executor/plan_nodes.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_collation_d.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
}

namespace pg_gpu::postgres {
namespace {

using enum cost::Term;

// A scan's plan does not say how many rows it reads, but its cost does, roughly.
constexpr double units_of_a_scanned_row = 0.03;
constexpr double most_units_of_a_row = 0.2;
constexpr double least_capped_units = 10'000;
// Most rows fail an early condition.
constexpr double share_of_conditions_tested = 0.5;

cost::Term units_of(const Plan& node) {
  switch (nodeTag(&node)) {
    case T_SeqScan: return node.parallel_aware ? native_parallel_scan_units : native_scan_units;
    case T_IndexScan:
    case T_IndexOnlyScan:
    case T_BitmapHeapScan: return native_index_units;
    case T_HashJoin: return native_hash_join_units;
    case T_NestLoop:
    case T_Memoize: return native_loop_units;
    case T_Sort:
    case T_IncrementalSort:
    case T_MergeAppend:
    case T_MergeJoin: return native_sort_units;
    case T_Agg:
    case T_Group:
    case T_Unique:
    case T_SetOp: return native_aggregate_units;
    case T_WindowAgg: return native_window_units;
    case T_Gather:
    case T_GatherMerge: return native_gather_units;
    default: return native_other_units;
  }
}

bool is_scan_of_table(const Plan& node) {
  return IsA(&node, SeqScan) || units_of(node) == native_index_units;
}

// Null unless the node calls a function.
const List* arguments_of(Node* node) {
  switch (nodeTag(node)) {
    case T_OpExpr: return as<OpExpr>(node)->args;
    case T_ScalarArrayOpExpr: return as<ScalarArrayOpExpr>(node)->args;
    case T_FuncExpr: return as<FuncExpr>(node)->args;
    case T_Aggref: return as<Aggref>(node)->args;
    case T_WindowFunc: return as<WindowFunc>(node)->args;
    default: return NIL;
  }
}

class Walk {
 public:
  Walk(const PlannedStmt& statement, int jit_flags)
      : statement_(statement),
        jit_effort_((jit_flags & PGJIT_PERFORM) == 0 ? 0
                    : (jit_flags & PGJIT_OPT3) == 0  ? 1
                                                     : 15) {}

  // The node's whole cost is paid `times` times.
  void add(Plan* node, double times) {
    check_stack_depth();
    signature.add(nodeTag(node));
    if (is_scan_of_table(*node)) {
      tables.add(rt_fetch(as<Scan>(node)->scanrelid, statement_.rtable)->relid);
    }
    is_typical = is_typical && !IsA(node, ModifyTable) && !IsA(node, LockRows) &&
                 !IsA(node, ForeignScan) && !IsA(node, CustomScan) && !IsA(node, FunctionScan);

    Cost beneath = 0;
    for_each_input(node, [&](Plan* input) { beneath += input->total_cost; });
    // A LIMIT, say, costs less than its input because it stops early.
    const double share = beneath > node->total_cost ? node->total_cost / beneath : 1;
    const double each = times * share * start_workers(*node);
    for_each_input(node, [&](Plan* input) { add(input, each); });

    add_expressions(*node, times);
    Cost own = std::max(node->total_cost - beneath, 0.0);
    // A subquery that is hashed once is charged as if it ran for each row, here and further up.
    if (has_hashed_subquery_ && !IsA(node, NestLoop)) {
      const double rows_in = outerPlan(node) != nullptr ? outerPlan(node)->plan_rows : 0;
      own = std::min(own, (rows_in + node->plan_rows) * most_units_of_a_row + least_capped_units);
    }
    work[units_of(*node)] += times * own;
    work[native_compiled_nodes] += jit_effort_;
  }

  Signature signature;
  Signature tables;
  cost::Work work;
  bool is_typical = true;

 private:
  template <typename Visit>
  void for_each_input(Plan* node, const Visit& visit) const {
    for_each_child(node, visit);
    for (const SubPlan* first : ListOf<SubPlan>(node->initPlan)) {
      if (auto* plan = nth<Plan>(statement_.subplans, first->plan_id - 1)) visit(plan);
    }
  }

  // Returns how much longer the processes beneath take for sharing the cores.
  double start_workers(Plan& node) {
    static const double cores = std::max(std::thread::hardware_concurrency(), 1U);
    const int planned = IsA(&node, Gather)        ? as<Gather>(&node)->num_workers
                        : IsA(&node, GatherMerge) ? as<GatherMerge>(&node)->num_workers
                                                  : 0;
    const int workers = std::min(planned, max_parallel_workers);
    work[native_workers] += workers;
    return (planned + 1) / std::min<double>(workers + 1, cores);
  }

  bool add_hashed_subqueries(Plan& node) {
    bool has_any = false;
    for (List* expressions : {node.targetlist, node.qual}) {
      any_node(expressions, [&](Node* each) {
        if (!IsA(each, SubPlan) || !as<SubPlan>(each)->useHashTable) return false;
        has_any = true;
        has_hashed_subquery_ = false;
        add(nth<Plan>(statement_.subplans, as<SubPlan>(each)->plan_id - 1), 1);
        has_hashed_subquery_ = true;
        return false;
      });
    }
    return has_any;
  }

  void add_expressions(Plan& node, double times) {
    const Plan* input = outerPlan(&node);
    const bool is_plain_scan = !add_hashed_subqueries(node) && is_scan_of_table(node);
    const double rows_in = is_plain_scan
                               ? std::max(node.plan_rows, node.total_cost / units_of_a_scanned_row)
                           : input != nullptr ? input->plan_rows
                                              : node.plan_rows;
    const bool groups = IsA(&node, Agg);
    add_calls(node.targetlist, times * (groups ? rows_in : node.plan_rows));
    add_calls(node.qual, times * (groups ? rows_in : rows_in * share_of_conditions_tested));
    if (IsA(&node, HashJoin) || IsA(&node, NestLoop) || IsA(&node, MergeJoin)) {
      add_calls(as<Join>(&node)->joinqual, times * node.plan_rows);
    }
    if (!IsA(&node, Sort)) return;
    const Oid collation = as<Sort>(&node)->collations[0];
    if (OidIsValid(collation) && collation != C_COLLATION_OID) {
      work[native_collated_comparisons] += times * rows_in * std::log2(rows_in + 1);
    }
  }

  void add_calls(List* expressions, double rows) {
    any_node(expressions, [&](Node* node) {
      signature.add_node(node);
      if (IsA(node, FuncExpr)) {
        const Oid function = as<FuncExpr>(node)->funcid;
        is_typical = is_typical && function < FirstNormalObjectId && function != F_PG_SLEEP;
      }
      const List* arguments = arguments_of(node);
      if (arguments == NIL) return false;
      auto* first = nth<Node>(arguments, 0);
      const Oid type =
          exprType(IsA(first, TargetEntry) ? as<Node>(as<TargetEntry>(first)->expr) : first);
      if (type == NUMERICOID) {
        work[native_numeric_operations] += rows;
      } else if (IsA(node, FuncExpr) || type == TEXTOID || type == BPCHAROID || type == JSONBOID) {
        work[native_text_operations] += rows;
      }
      return false;
    });
  }

  const PlannedStmt& statement_;
  double jit_effort_;
  bool has_hashed_subquery_ = false;
};

}  // namespace

NativeWork native_work_of(const PlannedStmt& statement, Plan* top, int jit_flags) {
  Walk walk(statement, jit_flags);
  walk.add(top, 1);
  walk.work[native_returned_values] = top->plan_rows * list_length(top->targetlist);
  const StatementKey kin = walk.signature.add(jit_flags).value();
  walk.tables.add(kin).add(MyDatabaseId).add(std::ilogb(top->total_cost + 1));
  return {walk.tables.value(), kin, walk.work, walk.is_typical};
}

}  // namespace pg_gpu::postgres
