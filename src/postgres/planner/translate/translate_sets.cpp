// Translator, for functions that return a set, in FROM or in a select list.

#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/translate/translator.h"
#include "postgres/types/datum.h"
#include "postgres/types/set_functions.h"

extern "C" {
#include "catalog/pg_type.h"
#include "miscadmin.h"
}

namespace pg_gpu::postgres {

List* Translator::expand(Rows& rows, const List* calls, double rows_each) {
  ExpressionTranslator& expressions = builder_.expressions();
  List* bare = call_postgres([&] { return copy_node(calls); });
  List* arguments = NIL;
  std::vector<TupleDesc> sets;
  for (Node* call : ListOf<Node>(bare)) {
    sets.push_back(call_postgres([&] { return columns_of_set(call); }));
    if (sets.back() == nullptr) throw Refusal{unfit_set};
    auto* function = as<FuncExpr>(expression_of(call));
    expressions.require_function(function->funcid);
    for (Node* each : ListOf<Node>(prepared(rows, std::exchange(function->args, NIL)))) {
      push(arguments, each);
      push(function->args, call_postgres([&] {
             return makeVar(OUTER_VAR, static_cast<AttrNumber>(list_length(arguments)),
                            type_of(each), exprTypmod(each), collation_of(each), 0);
           }));
    }
  }
  if (!rows.order.empty()) rows.order = {{numbered(rows, plan::WindowFunction::row_number, {})}};

  plan::Expand step{rows.id,
                    expressions.add_backend_call({BackendCall::Kind::set}, as<Node>(bare)),
                    builder_.translate_all(arguments),
                    {}};
  const Source source = builder_.new_source();
  List* values = NIL;
  const auto add_column = [&](Oid type, int32 modifier, Oid collation) {
    const ColumnId column = ColumnId::at(source, step.types.size());
    const plan::Type device = step.types.emplace_back(device_type(type, modifier).value());
    push(values, column.var(device, type, collation));
    return column.column(device);
  };
  for (TupleDesc columns : sets) {
    for (int i = 0; i < columns->natts; ++i) {
      const FormData_pg_attribute& column = *TupleDescAttr(columns, i);
      add_column(column.atttypid, column.atttypmod, column.attcollation);
    }
  }
  const plan::Expression ordinality = add_column(INT8OID, -1, InvalidOid);
  if (!rows.order.empty() || scan_order_ == ScanOrder::of_all) rows.order.push_back({ordinality});

  rows.id = builder_.add(std::move(step), builder_.rows_of(rows.id) * rows_each, source);
  rows.is_sorted = false;
  return values;
}

bool Translator::yields_members(Plan* node) const {
  if (node == nullptr || IsA(node, Agg) || is_feed(node)) return false;
  call_postgres(check_stack_depth);
  if (IsA(node, CteScan)) {
    const int query = as<CteScan>(node)->ctePlanId;
    const auto known = with_query_has_members_.find(query);
    if (known != with_query_has_members_.end()) return known->second;
    const bool has_members = is_whole_ && yields_members(subplan_of(query));
    return with_query_has_members_[query] = has_members;
  }
  bool found = IsA(node, FunctionScan) || IsA(node, ProjectSet) || IsA(node, RecursiveUnion);
  for_each_child(node, [&](Plan* child) { found = found || yields_members(child); });
  return found;
}

// For a function of the values of subqueries. A total over any of those has just one row.
Rows Translator::one_row() {
  const std::vector<plan::ComputedParameter>& subqueries = builder_.fragment().computed;
  if (subqueries.empty()) throw Refusal{only_with_whole_statement, Stage::correlation};
  const plan::AggregateCall count{plan::AggregateFunction::count, {plan::Kind::int64}, {}, {}};
  return {builder_.add(plan::Aggregate{subqueries.back().source, {}, {count}}, 1,
                       builder_.new_source())};
}

// Its rows, once for each outer value.
Rows Translator::function_scan(const FunctionScan& node) {
  if (correlation_ == nullptr && is_native_) throw Refusal{unfit_set};
  const List* calls = resolved(node.functions);
  Rows rows = correlation_ != nullptr ? domain() : one_row();
  rows.outputs = expand(rows, calls, node.scan.plan.plan_rows);
  rows = pass_on(node.scan.plan, std::move(rows));
  if (node.scan.plan.qual == NIL) show(node.scan.plan, rows);
  return rows;
}

// With no decorrelation, since the operator itself finds the distinct arguments.
Rows Translator::expanded_join(const NestLoop& node, const Rows& left,
                               const std::vector<int>& parameters, const List* arguments) {
  const auto& scan = *as<FunctionScan>(innerPlan(&node));
  const auto for_left = [&](List* expressions) {
    return with_values(expressions, parameters, arguments);
  };
  Rows pairs = left;
  Rows right{0, expand(pairs, for_left(resolved(scan.functions)), scan.scan.plan.plan_rows)};
  filter(pairs, for_left(over(scan.scan.plan.qual, right)), node.join.plan);
  show(scan.scan.plan, pairs);
  right.outputs = for_left(over(target_expressions(scan.scan.plan), right));
  filter(pairs, over(node.join.joinqual, left, right), node.join.plan);
  pairs = after_join(node.join, std::move(pairs), left, right);
  show(node.join.plan, pairs);
  return pairs;
}

Rows Translator::project_set(const Plan& node) {
  Rows rows = visit(outerPlan(&node));
  List* outputs = over(target_expressions(node), rows);
  List* calls = NIL;
  for (Node* each : ListOf<Node>(outputs)) {
    if (!returns_set(each)) continue;
    if (type_of(each) == RECORDOID) throw Refusal{unfit_set};
    push(calls, each);
  }
  const List* members =
      expand(rows, calls, node.plan_rows / std::max(outerPlan(&node)->plan_rows, 1.0));
  int next = 0;
  outputs = replaced(
      outputs, [&](Node* each) { return returns_set(each) ? list_nth(members, next++) : nullptr; });
  rows.outputs = prepared(rows, outputs);
  show(node, rows);
  return rows;
}

}  // namespace pg_gpu::postgres
