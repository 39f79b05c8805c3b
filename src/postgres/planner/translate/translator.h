#pragma once

// The class behind translate_fragment. Its parts are in the files translate*.cpp.

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "postgres/common/trees.h"
#include "postgres/planner/aggregates/rollup.h"
#include "postgres/planner/fragment/derived_columns.h"
#include "postgres/planner/fragment/fragment_builder.h"
#include "postgres/planner/translate/translate.h"

namespace pg_gpu::postgres {

// What a plan node has become. Its target list is not computed yet, only rewritten over the
// operator's columns, and likewise it is not sorted yet. So whatever no later operator needs is
// left for the very top, and there for the backend, if a device cannot do it.
struct Rows {
  plan::OperatorId id = 0;
  List* outputs = NIL;  // Of expressions.
  // In a correlated subquery, which runs for all outer rows at once: the columns that say for which
  // of them a row is. NIL if the rows are the same for all.
  List* context = NIL;

  std::vector<plan::SortKey> order = {};
  bool is_sorted = false;
  bool has_order_by = false;  // Its order is more than that of scans.
  const Plan* unshown_sort = nullptr;

  void forget_order() { *this = {id, outputs, context}; }
};

class Translator {
 public:
  Translator(const PlannedStmt& device_plan, const Findings& findings, bool is_whole);

  Translation translate(Plan* top);

 private:
  using Expressions = FragmentBuilder::Expressions;

  // The outer rows of a correlated subquery.
  struct Correlation {
    std::vector<int> parameters;
    Rows domain;  // Their distinct values, as the first columns of its context.
  };

  struct TopGroups {
    const Agg* groups = nullptr;
    const Sort* sort = nullptr;
    std::int32_t wanted = 0;
  };

  struct TopN {
    const Limit* limit = nullptr;
    const Sort* sort = nullptr;
  };

  // The recursion whose step is being translated.
  struct WorkTable {
    const RecursiveUnion* recursion = nullptr;
    const Correlation* correlation = nullptr;  // If it uses outer values.
    std::vector<plan::Type> types = {};        // Of its columns, and then of its context.
  };

  // Which scans give their rows the order of their places in the table.
  enum class ScanOrder : std::uint8_t { none, of_target, of_all };

  // translate.cpp
  Rows visit(Plan* node);
  Rows dispatch(Plan* node);
  // Of a subquery or a WITH query.
  Rows visit_subplan(Plan* top, const Correlation* correlation, ScanOrder kept = ScanOrder::none);
  Rows scan(const Scan& node);
  Rows one_time_filter(const Result& node);
  List* one_time_conditions_for(const Scan& node) const;
  // Makes the Vars of a table name the columns of its latest scan.
  List* scanned(Index relation, List* expressions);
  Rows feed(const Plan& node, List* outputs);
  // Of a plan that is no feed, but that the fragment root runs as if it lay beneath one.
  Rows feed_of(const Plan& source);
  Rows lateral_values(const ValuesScan& node);
  Rows with_query(const CteScan& node);
  Rows shared_rows(const CteScan& node);
  Rows pass_on(const Plan& node, Rows input, List* one_time_conditions = NIL);
  Rows sort(const Sort& node);
  Rows limit(const Limit& node);
  void add_result(Rows rows);
  void put_top_last(Plan* node);

  // translate_rows.cpp: steps that all nodes use.
  List* resolved(List* expressions);
  // Over the children's outputs.
  List* over(List* expressions, const Rows& outer, const Rows& inner = {});
  Expr* whole_row(const Var& row, const Rows& subquery) const;
  // With columns in the place of subqueries and of outer values, which it joins to the rows.
  List* prepared(Rows& rows, List* expressions);
  Expr* prepared(Rows& rows, Node* expression);
  // `for_all_rows` is the condition, if any, that a native scan would test on every row.
  void filter(Rows& rows, List* conditions, const Plan& node, const Expr* for_all_rows = nullptr);
  void put_in_order(Rows& rows, std::uint64_t wanted_of_group = UINT64_MAX, int group_keys = 0);
  // The same rows with columns of their own, so that they can meet themselves, or be all NULL.
  Rows copied(const Rows& rows);
  Rows with_constants_as_columns(Rows rows);
  Rows united(std::vector<Rows> branches);
  // Gives the rows a window function's column, within each context and each value of `partition`.
  plan::Expression numbered(Rows& rows, plan::WindowFunction function, Expressions partition,
                            Expressions peers = {});
  double estimate(const Plan& node, const Rows& rows) const;
  void show(const Plan& node, const Rows& rows);

  // translate_order.cpp
  Rows rows_to_write(const ModifyTable& node);
  Rows visit_keeping(ScanOrder kept, Plan* node);
  // `relation` is 0 for a feed, which numbers its rows.
  void order_scan(Rows& rows, Source scan, Index relation);
  void order_pairs(Rows& pairs, const Rows& major, const Rows& minor) const;
  Rows united_in_order(std::vector<Rows> branches);

  // translate_joins.cpp
  Rows join(Join& node, List* hash_conditions);
  Rows full_join(const Join& node, List* conditions, Rows left, Rows right);
  Rows lateral_join(const NestLoop& node);
  Rows joined(const Join& node, plan::JoinKind kind, List* conditions, Rows left, Rows right);
  // Null if the expression has columns of both.
  Rows* side_for(Node* expression, Rows& left, Rows& right) const;
  plan::Join joining_back(plan::Join join, List* late_conditions, const Plan& node);
  List* prepared_for_join(List* conditions, Rows& left, Rows& right);
  Rows after_join(const Join& node, Rows rows, const Rows& left, const Rows& right);
  Expressions join_conditions(List* conditions);
  std::vector<plan::JoinKey> identical(const List* left, const List* right);

  // translate_groups.cpp
  Rows aggregate(const Agg& node);
  Rows grouping_sets(const Agg& node, const Rows& input, List* results);
  Rows grouped(const Agg& node, const Agg& keys, int key_count, Rows input, List* results,
               Rollup* finer = nullptr);
  Rows window(const WindowAgg& node);
  Rows unique(const Unique& node);
  Rows append(const Plan& node, const List* children);
  Rows set_operation(const SetOp& node);

  // translate_sets.cpp
  // Gives each row one for each member of the calls' sets, which run side by side. Returns the
  // member's columns, and last its place. A row `is_alone` if its context has no other.
  List* expand(Rows& rows, const List* calls, double rows_each, bool is_alone = false);
  // Whether the node's rows come of a set or a recursion, whose order every native plan keeps.
  bool yields_members(Plan* node) const;
  Rows one_row();
  Rows function_scan(const Scan& node);
  Rows expanded_join(const NestLoop& node, const Rows& left, const std::vector<int>& parameters,
                     const List* arguments);
  Rows project_set(const Plan& node);

  // translate_recursion.cpp
  Rows recursion(const RecursiveUnion& node);
  Rows iterate(const RecursiveUnion& node, std::uint64_t wanted);
  plan::Project term_of_recursion(Plan* term, const WorkTable& table, bool is_ordered);
  Rows work_table_scan(const WorkTableScan& node);
  Rows levels(plan::OperatorId id, Source source, const WorkTable& table) const;
  bool reads_work_table(const Plan& node) const;
  // If the limit lies directly over the only scan of a recursion, that need not go on.
  void limit_recursion(const Limit& node, std::uint64_t wanted);
  bool has_one_reader(const CteScan& node) const;

  // translate_top_groups.cpp
  TopGroups top_groups_of(const Limit& node, std::uint64_t wanted) const;  // None unless it pays.
  void keep_rows_of(const TopGroups& top, Rows& input);

  // translate_neighbours.cpp
  static TopN top_n_of(const Limit& node);
  // If the first key is a vector's distance from a target, has it computed only for the rows that
  // may pass the limit.
  void keep_neighbours(const Limit& limit, Rows& rows, Expr* distance, plan::SortKey& key);

  // translate_subqueries.cpp
  Plan* subplan_of(int plan_id) const;
  void note_init_plans(const Plan& node);
  Expr* init_plan_value(const Param& parameter);
  // Null unless the plan only computes an expression, as that of (SELECT now()) does.
  Expr* value_without_from(const Plan& subplan);
  void compute_first(const SubPlan& subquery);
  // A parameter that the engine computes from the only row.
  Expr* computed_from(const Rows& row, const plan::Expression& value, Oid type, Oid collation);
  // The parameter for a LIMIT or an OFFSET, if there is one.
  std::optional<plan::Expression> row_count(Node* count);
  Expr* subquery_value(Rows& rows, const SubPlan& subquery);
  // Joins the subquery's only row, and gives its first columns.
  List* joined_row(Rows& rows, const List* arguments, Rows inner, int width, bool is_single);
  // With their values in the place of the parameters that SET (a, b) = (SELECT ...) leaves.
  List* with_assigned_rows(Rows& rows, List* expressions);
  // Translates a plan for all values that `arguments` take among the rows. Appends the expressions
  // that its context must be `identical` to.
  Rows visit_for(Rows& rows, Plan* subplan, std::vector<int> parameters, List*& arguments,
                 ScanOrder kept);
  // Joins one row of `inner`, if there is one, and gives a condition that says so. `test`
  // may be null; in it, `parameters` stand for the inner outputs.
  Expr* has_match(Rows& rows, const List* arguments, Rows inner, Expr* test,
                  const std::vector<int>& parameters = {});
  Expr* membership(Rows& rows, const SubPlan& subquery, const List* arguments, const Rows& inner);
  Rows single_row(const Rows& rows);
  Rows as_array(const Rows& rows, Oid type);
  bool is_outer_value(const Node* node) const;
  bool uses_outer_values(const Plan& node) const;
  Rows domain();
  // Gives rows that are the same for all outer rows a context, and keeps those that meet
  // conditions.
  void depend(Rows& rows, List* conditions = NIL);
  // Leaves only the contexts for which some row meets the conditions.
  void find_contexts(Rows& rows, List* conditions);
  List* bound(const Rows& rows, List* expressions) const;

  const PlannedStmt& device_plan_;
  bool hides_rows_;
  bool has_barrier_view_;
  bool is_whole_;
  bool scans_target_;
  FragmentBuilder builder_;
  Translation result_;
  DerivedColumns derived_;

  int subquery_depth_ = 0;
  bool is_native_ = false;  // In a subquery's plan, and not beneath a fragment root there.
  ScanOrder scan_order_ = ScanOrder::none;
  const Correlation* correlation_ = nullptr;
  const WorkTable* work_table_ = nullptr;
  std::map<const Plan*, std::uint64_t> limited_recursions_;  // How many rows are read of them.
  TopGroups top_groups_;                                     // Of the nearest Limit above.
  TopN top_n_;                                               // Likewise.
  const Plan* tested_scan_ = nullptr;         // All of an EXISTS, so that one of its rows will do.
  List* one_time_conditions_ = NIL;           // Of the nodes above, if the statement hides rows.
  std::map<Index, Source> scans_;             // By range table entry.
  std::map<int, const SubPlan*> init_plans_;  // By the parameters that they set.
  std::map<int, Expr*> init_plan_values_;
  std::map<int, std::pair<Rows, ScanOrder>> with_queries_;  // By plan.
  mutable std::map<int, bool> with_query_has_members_;
};

bool has_subquery(void* expression);
List* target_expressions(const Plan& node);
// Of the scan of a function or of a JSON_TABLE; NIL for any other node.
List* calls_of(const Plan& node);

// Puts `values` in the place of the parameters with these numbers.
template <typename T>
T* with_values(T* expression, const std::vector<int>& parameters, const List* values) {
  return replaced(expression, [&](Node* node) -> Expr* {
    if (!IsA(node, Param) || as<Param>(node)->paramkind != PARAM_EXEC) return nullptr;
    const auto found = std::find(parameters.begin(), parameters.end(), as<Param>(node)->paramid);
    return found == parameters.end()
               ? nullptr
               : nth<Expr>(values, static_cast<int>(found - parameters.begin()));
  });
}

}  // namespace pg_gpu::postgres
