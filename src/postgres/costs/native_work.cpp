// PostgreSQL's cost units mean different times in different nodes, tables and types. So of a plan
// only the estimates of rows are used, to count what its nodes really do.

#include "postgres/costs/native_work.h"

#include <algorithm>
#include <cmath>

#include "cost/work.h"
#include "machine/resources.h"
#include "postgres/common/signature.h"
#include "postgres/costs/native_calls.h"
#include "postgres/plan_nodes/custom_nodes.h"

extern "C" {
#include "access/relation.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
}

namespace pg_gpu::postgres {
namespace {

using enum cost::Term;

// A plan does not say how many of an index's rows fail the other conditions.
constexpr double rows_fetched_for_one_kept = 3;
// About what a core's own caches hold, and what a row takes in memory beside its values.
constexpr double cached_bytes = 2 << 20;
constexpr double bytes_beside_a_row = 48;
// A plan that costs less is observed only when it happens to be slow, as with cold catalogs.
constexpr Cost slight_cost = 100;
// Keeps the products of absurd estimates finite.
constexpr double most_loops = 1e15;

// How much a node runs.
struct Use {
  double loops = 1;
  double share = 1;  // Of its rows, in each loop: a LIMIT, say, stops it early.
  // Beneath a Gather, rows are estimated for one of `processes`, of which some may have no core.
  double processes = 1;
  double crowding = 1;

  double times() const { return loops * share * crowding; }
  Use to_the_end() const { return {loops, 1, processes, crowding}; }
  Use repeated(double count, double share_of_each) const {
    return {std::min(loops * share * count, most_loops), share_of_each, processes, crowding};
  }
};

double bytes_of(const Plan& node) {
  return node.plan_rows * (node.plan_width + bytes_beside_a_row);
}

double misses(double visits, double table_bytes) {
  return table_bytes <= cached_bytes ? 0 : visits * (1 - cached_bytes / table_bytes);
}

// A row is taken apart from its first column on.
int last_column_in(List* expressions, Index table) {
  int last = 0;
  any_node(expressions, [&](Node* node) {
    if (IsA(node, Var) && as<Var>(node)->varno == static_cast<int>(table)) {
      last = std::max<int>(last, as<Var>(node)->varattno);
    }
    return false;
  });
  return last;
}

// What a node holds serves all its loops, unless it depends on them.
Use use_of_input(const Plan& node, Use use) {
  const bool holds_all = holds_all_its_input(node);
  Use input = holds_all ? use.to_the_end() : use;
  const bool keeps_rows = holds_all || IsA(&node, Material);
  if (keeps_rows && node.extParam == nullptr) input.loops = std::min(input.loops, 1.0);
  return input;
}

// The processes of a parallel scan share one pass over its table.
double passes_of(const Scan& scan, Use use) {
  return use.times() / (scan.plan.parallel_aware ? use.processes : 1);
}

class Walk {
 public:
  Walk(const PlannedStmt& statement, int jit_flags)
      : statement_(statement),
        jit_effort_((jit_flags & PGJIT_PERFORM) == 0 ? 0
                    : (jit_flags & PGJIT_OPT3) == 0  ? 1
                                                     : 15),
        subplan_uses_(static_cast<Use*>(palloc0(sizeof(Use) * list_length(statement.subplans)))) {}

  // Each once, however many partitions call it. One can call only those before it.
  void add_subplans() {
    for (int i = list_length(statement_.subplans) - 1; i >= 0; --i) {
      const bool is_called = subplan_uses_[i].processes != 0;
      if (is_called) add(nth<Plan>(statement_.subplans, i), subplan_uses_[i]);
    }
  }

  void add(Plan* node, Use use) {
    check_stack_depth();
    signature.add(nodeTag(node));
    is_typical = is_typical && !IsA(node, ModifyTable) && !IsA(node, LockRows) &&
                 !IsA(node, ForeignScan) && !IsA(node, CustomScan) && !IsA(node, FunctionScan);
    ++work[native_nodes];
    work[native_compiled_nodes] += jit_effort_;
    for (const SubPlan* first : ListOf<SubPlan>(node->initPlan)) add_subplan(*first, use, 1);

    const double tested_rows = add_node(node, use);
    const double rows = rows_of(node, use);
    work[native_passed_rows] += rows;
    add_conditions(node->qual, use, tested_rows, rows);
    add_expression(as<Node>(node->targetlist), use, rows);
  }

  Signature signature;
  Signature tables;
  cost::Work work;
  bool is_typical = true;
  bool stops_early = false;

 private:
  static double rows_of(const Plan* node, Use use) { return use.times() * node->plan_rows; }

  // With all beneath it. These return on how many rows the node's own conditions are tested.
  double add_node(Plan* node, Use use) {
    Use input = use_of_input(*node, use);
    switch (nodeTag(node)) {
      case T_SeqScan: return add_table_scan(*as<Scan>(node), use);
      case T_IndexScan: return add_index_scan(*as<Scan>(node), as<IndexScan>(node)->indexqual, use);
      case T_IndexOnlyScan:
        return add_index_scan(*as<Scan>(node), as<IndexOnlyScan>(node)->indexqual, use);
      case T_BitmapHeapScan: return add_bitmap_scan(*as<Scan>(node), use);
      case T_NestLoop: return add_loop(*as<Join>(node), use);
      case T_HashJoin: return add_hash_join(*as<HashJoin>(node), use);
      case T_RecursiveUnion:
        work[native_stored_rows] += rows_of(node, use);
        add(outerPlan(node), use);
        add(innerPlan(node), use.repeated(cost::steps_of_a_recursion, 1));
        return rows_of(node, use);
      case T_Agg:
        add_groups(*as<Agg>(node), input);
        add_aggregates(*node, rows_of(outerPlan(node), input), rows_of(node, input));
        break;
      case T_Sort:
      case T_IncrementalSort: add_sort(*as<Sort>(node), use, input); break;
      case T_Gather: input = with_workers(*node, as<Gather>(node)->num_workers, use); break;
      case T_GatherMerge:
        input = with_workers(*node, as<GatherMerge>(node)->num_workers, use);
        break;
      case T_Limit: input.share *= share_under_limit(*node); break;
      case T_Memoize:
        work[native_probes] += use.loops * use.crowding;
        input.loops = std::min<double>(use.loops, std::max(as<Memoize>(node)->est_entries, 1U));
        break;
      case T_MergeJoin:
        work[native_key_comparisons] +=
            rows_of(outerPlan(node), use) + rows_of(innerPlan(node), use);
        add_conditions(as<Join>(node)->joinqual, use, rows_of(node, use), rows_of(node, use));
        break;
      case T_CteScan:
      case T_Material:
      case T_WindowAgg: work[native_stored_rows] += rows_of(node, use); break;
      default: break;
    }
    for_each_child(node, [&](Plan* child) { add(child, input); });
    return rows_of(node, use);
  }

  static double share_under_limit(const Plan& limit) {
    const Plan& all = *outerPlan(&limit);
    const Cost running = all.total_cost - all.startup_cost;
    return running > 0 ? std::clamp((limit.total_cost - all.startup_cost) / running, 0.0, 1.0) : 1;
  }

  Use with_workers(const Plan& gather, int planned, Use use) {
    const int workers = std::min(planned, max_parallel_workers);
    work[native_workers] += workers * std::max(use.loops, 1.0);
    work[native_gathered_rows] += rows_of(&gather, use);
    use.processes = planned + std::max(1 - 0.3 * planned, 0.0);  // As the planner has it.
    use.crowding = use.processes / processes_at_once(planned);
    return use;
  }

  TableSize size_of(const Scan& scan) const { return table_size(statement_, scan); }

  double add_rows_read(const Scan& scan, Use use, double rows) {
    tables.add(rt_fetch(scan.scanrelid, statement_.rtable)->relid);
    const int tested = last_column_in(scan.plan.qual, scan.scanrelid);
    const int kept = last_column_in(scan.plan.targetlist, scan.scanrelid);
    work[native_deformed_values] +=
        rows * tested + rows_of(&scan.plan, use) * std::max(kept - tested, 0);
    return rows;
  }

  double add_table_scan(const Scan& scan, Use use) {
    const TableSize size = size_of(scan);
    const double passes = passes_of(scan, use);
    stops_early = stops_early || use.share < 1;
    work[native_scanned_pages] += passes * size.pages;
    work[scan.plan.parallel_aware ? native_parallel_rows : native_scanned_rows] +=
        passes * size.rows;
    return add_rows_read(scan, use, passes * size.rows);
  }

  double add_index_scan(const Scan& scan, const List* bounds, Use use) {
    double rows = rows_of(&scan.plan, use);
    if (scan.plan.qual != NIL) {
      rows = bounds != NIL ? rows * rows_fetched_for_one_kept
                           : passes_of(scan, use) * size_of(scan).rows;
    }
    work[native_index_searches] += use.loops * use.crowding;
    work[native_index_rows] += rows;
    if (!IsA(&scan, IndexOnlyScan)) work[native_fetched_rows] += rows;
    return add_rows_read(scan, use, rows);
  }

  double add_bitmap_scan(const Scan& scan, Use use) {
    const double passes = passes_of(scan, use);
    const double rows = outerPlan(&scan)->plan_rows;
    work[native_index_searches] += use.loops * use.crowding;
    work[native_index_rows] += use.loops * use.crowding * rows;
    work[native_bitmap_pages] += passes * std::min<double>(rows, size_of(scan).pages);
    work[native_scanned_rows] += passes * rows;
    return add_rows_read(scan, use, passes * rows);
  }

  double add_loop(const Join& join, Use use) {
    Plan* outer = outerPlan(&join);
    Plan* inner = innerPlan(&join);
    const bool wants_one =
        join.jointype == JOIN_SEMI || join.jointype == JOIN_ANTI || join.inner_unique;
    const double share = !wants_one             ? 1
                         : join.joinqual != NIL ? 0.5
                                                : 1 / std::max(inner->plan_rows, 1.0);
    const Use each = use.repeated(outer->plan_rows, share);
    add(outer, use);
    add(inner, each);
    add_conditions(join.joinqual, use, rows_of(inner, each), rows_of(&join.plan, use));
    return rows_of(&join.plan, use);
  }

  double add_hash_join(const HashJoin& node, Use use) {
    const Plan& join = node.join.plan;
    const Plan& table = *innerPlan(&join);
    const double probes = rows_of(outerPlan(&join), use);
    const double built = rows_of(&table, use_of_input(table, use));
    const double bytes = bytes_of(table) * (table.parallel_aware ? use.processes : 1);
    work[native_probes] += probes;
    work[native_hashed_rows] += built;
    work[native_cache_misses] += misses(probes + built, bytes);
    if (bytes_of(table) > static_cast<double>(get_hash_memory_limit())) {
      work[native_spilled_rows] += probes + built;
    }
    work[native_joined_rows] += rows_of(&join, use);
    add(outerPlan(&join), use);
    add(innerPlan(&join), use);
    add_conditions(node.join.joinqual, use, rows_of(&join, use), rows_of(&join, use));
    return rows_of(&join, use);
  }

  void add_groups(const Agg& node, Use input) {
    const Plan& rows = *outerPlan(&node);
    const double sets = 1 + list_length(node.chain);
    const double read = rows_of(&rows, input) * sets;
    for (int i = 0; i < node.numCols; ++i) {
      const auto* key = nth<TargetEntry>(rows.targetlist, node.grpColIdx[i] - 1);
      work[exprCollation(as<Node>(key->expr)) != InvalidOid ? native_grouped_texts
                                                            : native_grouped_values] += read;
    }
    if (node.aggstrategy != AGG_HASHED && node.aggstrategy != AGG_MIXED) return;
    const double bytes =
        static_cast<double>(node.numGroups) *
        (node.plan.plan_width + static_cast<double>(node.transitionSpace) + 2 * bytes_beside_a_row);
    work[native_groups] += input.times() * static_cast<double>(node.numGroups);
    work[native_cache_misses] += misses(read, bytes);
    if (bytes > static_cast<double>(get_hash_memory_limit())) work[native_spilled_rows] += read;
  }

  // With few rows wanted, most are compared once and dropped.
  void add_sort(const Sort& node, Use use, Use input) {
    const Plan& all = *outerPlan(&node);
    const double rows = rows_of(&all, input);
    const double kept =
        IsA(&node, Sort) ? std::min(all.plan_rows, 4 * all.plan_rows * use.share) : 32;
    const double held = IsA(&node, Sort) ? input.times() * kept : rows;
    const auto* key = nth<TargetEntry>(all.targetlist, node.sortColIdx[0] - 1);
    work[native_sorted_rows] += held;
    const double comparisons = rows + held * std::log2(kept + 1);
    add_native_comparisons(work, exprType(as<Node>(key->expr)), node.collations[0], comparisons);
    if (node.numCols > 1) work[native_later_keys] += comparisons;
    if (bytes_of(all) * kept > all.plan_rows * work_mem * 1024.0) work[native_spilled_rows] += rows;
  }

  // Each condition is taken to pass the same share.
  void add_conditions(List* conditions, Use use, double tested_rows, double passed_rows) {
    const double passed_share = passed_rows < tested_rows ? passed_rows / tested_rows : 1;
    for (Node* condition : ListOf<Node>(conditions)) {
      add_expression(condition, use, tested_rows);
      tested_rows *= std::pow(passed_share, 1.0 / list_length(conditions));
    }
  }

  void add_expression(Node* expression, Use use, double rows) {
    any_node(expression, [&](Node* node) {
      signature.add_node(node);
      add_native_call(work, node, rows);
      if (IsA(node, SubPlan)) {
        add_subplan(*as<SubPlan>(node), use, rows > 0 ? rows / use.times() : 0);
      }
      if (IsA(node, FuncExpr)) {
        const Oid function = as<FuncExpr>(node)->funcid;
        is_typical = is_typical && !is_users_function(function) && function != F_PG_SLEEP;
      }
      return false;
    });
  }

  void add_aggregates(const Plan& node, double rows, double groups) {
    for (List* expressions : {node.targetlist, node.qual}) {
      any_node(expressions, [&](Node* part) {
        if (IsA(part, Aggref)) add_native_aggregate(work, *as<Aggref>(part), rows, groups);
        return false;
      });
    }
  }

  void add_subplan(const SubPlan& call, Use use, double calls) {
    auto* plan = nth<Plan>(statement_.subplans, call.plan_id - 1);
    if (plan == nullptr) return;
    const bool wants_one = call.subLinkType == EXISTS_SUBLINK;
    Use each = use.repeated(calls, wants_one ? 1 / std::max(plan->plan_rows, 1.0) : 1);
    if (call.useHashTable) {
      work[native_probes] += each.times();
      work[native_groups] += plan->plan_rows;
    }
    if (call.useHashTable || (call.parParam == NIL && call.setParam != NIL)) each = {1, each.share};
    Use& all = subplan_uses_[call.plan_id - 1];
    each.loops = std::min(each.loops + all.loops, most_loops);
    all = each;
  }

  const PlannedStmt& statement_;
  double jit_effort_;
  Use* subplan_uses_;  // Summed over their calls.
};

}  // namespace

bool holds_all_its_input(const Plan& node) {
  return IsA(&node, Sort) || IsA(&node, Hash) || IsA(&node, BitmapHeapScan) ||
         (IsA(&node, Agg) && reinterpret_cast<const Agg&>(node).aggstrategy != AGG_SORTED);
}

double processes_at_once(int planned_workers) {
  static const double cores = machine::resources().cores;
  return std::min<double>(std::min(planned_workers, max_parallel_workers) + 1, cores);
}

TableSize table_size(const PlannedStmt& statement, const Scan& scan) {
  TableSize size;
  double visible_share = 0;
  // A partition that the executor pruned may have been dropped under its cursor.
  Relation table = try_relation_open(rt_fetch(scan.scanrelid, statement.rtable)->relid, NoLock);
  if (table == nullptr) return size;
  estimate_rel_size(table, nullptr, &size.pages, &size.rows, &visible_share);
  relation_close(table, NoLock);
  return size;
}

NativeWork native_work_of(const PlannedStmt& statement, Plan* top, int jit_flags) {
  Walk walk(statement, jit_flags);
  walk.add(top, {});
  walk.add_subplans();
  walk.work[native_returned_values] = top->plan_rows * list_length(top->targetlist);
  const StatementKey shape_key = walk.signature.add(jit_flags).value();
  walk.tables.add(shape_key).add(MyDatabaseId).add(std::ilogb(top->total_cost + 1));
  const RowsRead read = walk.stops_early                        ? RowsRead::until_limit
                        : walk.work[native_index_searches] != 0 ? RowsRead::by_index
                                                                : RowsRead::all;
  const bool is_typical = walk.is_typical && top->total_cost >= slight_cost;
  return {walk.tables.value(), shape_key, walk.work, is_typical, read};
}

}  // namespace pg_gpu::postgres
