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
namespace {

Node* call_of(const FunctionScan& node) {
  if (list_length(node.functions) != 1) throw Refusal{unfit_set};
  return nth<RangeTblFunction>(node.functions, 0)->funcexpr;
}

}  // namespace

List* Translator::expand(Rows& rows, Node* call, double rows_each) {
  TupleDesc columns = call_postgres([&] { return columns_of_set(call); });
  if (columns == nullptr) throw Refusal{unfit_set};
  FuncExpr* bare = call_postgres([&] { return as<FuncExpr>(copy_node(call)); });
  List* arguments = prepared(rows, std::exchange(bare->args, NIL));
  for (const Expr* each : ListOf<Expr>(arguments)) {
    push(bare->args, call_postgres([&] {
           return makeVar(OUTER_VAR, static_cast<AttrNumber>(list_length(bare->args) + 1),
                          type_of(each), exprTypmod(reinterpret_cast<const Node*>(each)),
                          collation_of(each), 0);
         }));
  }
  if (!rows.order.empty()) rows.order = {{numbered(rows, plan::WindowFunction::row_number, {})}};

  ExpressionTranslator& expressions = builder_.expressions();
  expressions.require_function(bare->funcid);
  plan::Expand step{rows.id,
                    expressions.add_backend_call({BackendCall::Kind::set}, as<Node>(bare)),
                    builder_.translate_all(arguments),
                    {}};
  const Source source = builder_.new_source();
  List* values = NIL;
  const auto add_column = [&](Oid type, Oid collation) {
    const ColumnId column = ColumnId::at(source, step.types.size());
    const plan::Type device = step.types.emplace_back(device_type(type, -1).value());
    push(values, column.var(device, type, collation));
    return column.column(device);
  };
  for (int i = 0; i < columns->natts; ++i)
    add_column(TupleDescAttr(columns, i)->atttypid, TupleDescAttr(columns, i)->attcollation);
  const plan::Expression ordinality = add_column(INT8OID, InvalidOid);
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
  bool found = IsA(node, FunctionScan) || IsA(node, ProjectSet);
  for_each_child(node, [&](Plan* child) { found = found || yields_members(child); });
  return found;
}

// Its rows, once for each outer value.
Rows Translator::function_scan(const FunctionScan& node) {
  if (correlation_ == nullptr) throw Refusal{unfit_set};
  Rows rows = domain();
  rows.outputs =
      expand(rows, nth<Node>(resolved(list_with({call_of(node)})), 0), node.scan.plan.plan_rows);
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
  Rows right{0, expand(pairs, nth<Node>(for_left(resolved(list_with({call_of(scan)}))), 0),
                       scan.scan.plan.plan_rows)};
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
  Node* call = nullptr;
  List* values = NIL;
  List* outputs = replaced(over(target_expressions(node), rows), [&](Node* each) -> void* {
    if (!returns_set(each)) return nullptr;
    if (call == nullptr) {
      call = each;
      values = expand(rows, call, node.plan_rows / std::max(outerPlan(&node)->plan_rows, 1.0));
    }
    if (!same_node(call, each) || type_of(each) == RECORDOID) throw Refusal{unfit_set};
    return linitial(values);
  });
  rows.outputs = prepared(rows, outputs);
  show(node, rows);
  return rows;
}

}  // namespace pg_gpu::postgres
