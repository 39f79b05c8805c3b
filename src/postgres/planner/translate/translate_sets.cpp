// Translator, for functions that return a set, in FROM or in a select list.

#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/expressions/formulas.h"
#include "postgres/planner/expressions/whole_rows.h"
#include "postgres/planner/translate/translator.h"
#include "postgres/types/datum.h"
#include "postgres/types/set_functions.h"

extern "C" {
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
}

namespace pg_gpu::postgres {
namespace {

// Computes a value in each row just for its errors. Path hooks have checked the select list's own
// values. One that a subquery has left to the backend is still computed only where it is needed.
void raise_errors_of(FragmentBuilder& builder, Rows& rows, Expr* value) {
  if (!call_postgres([&] { return contain_leaked_vars(as<Node>(value)); })) return;
  std::optional<plan::Expression> always =
      builder.expressions().translate(when(is_not_null(value), true_constant(), true_constant()));
  if (!always) return;
  rows.id = builder.add(plan::Filter{rows.id, {*std::move(always)}}, builder.rows_of(rows.id));
  rows.is_sorted = false;
}

}  // namespace

List* calls_of(const Plan& node) {
  if (IsA(&node, FunctionScan)) return reinterpret_cast<const FunctionScan&>(node).functions;
  if (!IsA(&node, TableFuncScan)) return NIL;
  return list_with({reinterpret_cast<const TableFuncScan&>(node).tablefunc});
}

List* Translator::expand(Rows& rows, const List* calls, double rows_each, bool is_alone) {
  if (Expr* value = call_postgres([&] { return single_value_of(calls); }))
    return prepared(rows, list_with({value, bigint_constant(1)}));
  ExpressionTranslator& expressions = builder_.expressions();
  List* bare = call_postgres([&] { return copy_node(calls); });
  List* arguments = NIL;
  std::vector<TupleDesc> sets;
  for (Node* call : ListOf<Node>(bare)) {
    sets.push_back(call_postgres([&] { return columns_of_set(call); }));
    if (sets.back() == nullptr)
      throw Refusal{call_postgres([&] { return objection_to_set(call); })};
    for (const Oid function : functions_of(expression_of(call)))
      expressions.require_function(function);
    List* columns = NIL;
    for (Node* each :
         ListOf<Node>(prepared(rows, call_postgres([&] { return arguments_of(call); })))) {
      push(arguments, each);
      push(columns, call_postgres([&] {
             return makeVar(OUTER_VAR, static_cast<AttrNumber>(list_length(arguments)),
                            type_of(each), exprTypmod(each), collation_of(each), 0);
           }));
    }
    call_postgres([&] { set_arguments(call, columns); });
  }
  // Rows with no order need numbers too, or their members would be sorted apart.
  const bool keeps_order = !rows.order.empty() || scan_order_ == ScanOrder::of_all;
  if (keeps_order && !(is_alone && rows.order.empty()))
    rows.order = {{numbered(rows, plan::WindowFunction::row_number, {})}};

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
  if (keeps_order) rows.order.push_back({ordinality});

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
  if (const List* calls = calls_of(*node))
    return call_postgres([&] { return single_value_of(calls); }) == nullptr;
  bool found = IsA(node, ProjectSet) || IsA(node, RecursiveUnion);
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
Rows Translator::function_scan(const Scan& node) {
  if (correlation_ == nullptr && is_native_) throw Refusal{only_with_whole_statement};
  const List* calls = resolved(calls_of(node.plan));
  Rows rows = correlation_ != nullptr ? domain() : one_row();
  rows.outputs = expand(rows, calls, node.plan.plan_rows, true);
  rows = pass_on(node.plan, std::move(rows));
  if (node.plan.qual == NIL) show(node.plan, rows);
  return rows;
}

// With no decorrelation, since the operator itself finds the distinct arguments.
Rows Translator::expanded_join(const NestLoop& node, const Rows& left,
                               const std::vector<int>& parameters, const List* arguments) {
  const Plan& scan = *innerPlan(&node);
  const auto for_left = [&](List* expressions) {
    return with_values(expressions, parameters, arguments);
  };
  Rows pairs = left;
  Rows right{0, expand(pairs, for_left(resolved(calls_of(scan))), scan.plan_rows)};
  filter(pairs, for_left(over(scan.qual, right)), node.join.plan);
  show(scan, pairs);
  right.outputs = for_left(over(target_expressions(scan), right));
  filter(pairs, over(node.join.joinqual, left, right), node.join.plan);
  pairs = after_join(node.join, std::move(pairs), left, right);
  show(node.join.plan, pairs);
  return pairs;
}

Rows Translator::project_set(const Plan& node) {
  Rows rows = visit(outerPlan(&node));
  List* outputs = NIL;
  List* calls = NIL;
  for (Node* each : ListOf<Node>(over(target_expressions(node), rows))) {
    if (returns_set(each)) {
      push(calls, each);
      push(outputs, each);
    } else {
      // PostgreSQL computes it even for a row whose sets are empty.
      push(outputs, prepared(rows, each));
      raise_errors_of(builder_, rows, as<Expr>(llast(outputs)));
    }
  }
  const List* members =
      expand(rows, calls, node.plan_rows / std::max(outerPlan(&node)->plan_rows, 1.0));
  int next = 0;
  rows.outputs = replaced(outputs, [&](Node* each) -> Expr* {
    if (!returns_set(each)) return nullptr;
    if (type_of(each) != RECORDOID) return nth<Expr>(members, next++);
    TupleDesc columns = call_postgres([&] { return columns_of_set(each); });
    List* fields = NIL;
    while (list_length(fields) < columns->natts) push(fields, list_nth(members, next++));
    // The first is a key, which is NULL only where a longer set goes on beside this one.
    return when(is_not_null(nth<Expr>(fields, 0)), record_of(columns, fields));
  });
  show(node, rows);
  return rows;
}

}  // namespace pg_gpu::postgres
