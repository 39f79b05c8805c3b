#include "postgres/planner/paths/eligibility.h"

#include <algorithm>
#include <utility>

#include "postgres/common/trees.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/plan_nodes/standalone.h"
#include "postgres/planner/aggregates/aggregates.h"
#include "postgres/planner/aggregates/keys.h"
#include "postgres/planner/expressions/builtins.h"
#include "postgres/planner/expressions/derivable.h"
#include "postgres/planner/expressions/vector_search.h"
#include "postgres/planner/expressions/whole_rows.h"

extern "C" {
#include "access/table.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
}

namespace pg_gpu::postgres {
namespace {

// No range table entry has this number, so it can stand for any operator beneath.
constexpr int computed_column = 0;

bool is_computed_column(Node* node) {
  return IsA(node, Var) && as<Var>(node)->varno == computed_column;
}

bool would_derive(const PlannerInfo& root, const Var& column, const List* spared_tables) {
  if (column.varno == computed_column || column.varno >= root.simple_rel_array_size) return false;
  const RangeTblEntry* entry = root.simple_rte_array[column.varno];
  return entry->rtekind == RTE_RELATION && !list_member_oid(spared_tables, entry->relid) &&
         is_worth_deriving(entry->relid, column.varattno);
}

const char* kind_of_table(const RangeTblEntry& entry) {
  if (entry.tablesample != nullptr)
    return "only PostgreSQL runs TABLESAMPLE; filter on a hash of the key instead";
  if (entry.relkind == RELKIND_FOREIGN_TABLE)
    return "it is a foreign table; a local copy could be offloaded";
  return entry.relid < FirstNormalObjectId
             ? "it is a system catalog"
             : "it is a sequence, or another relation that is no table";
}

// Null unless the node is a whole row that the backend can put together.
Expr* row_of_fields(const PlannerInfo& root, Node* node) {
  if (!IsA(node, Var) || as<Var>(node)->varattno != InvalidAttrNumber) return nullptr;
  const Var& row = *as<Var>(node);
  const RangeTblEntry& entry = *root.simple_rte_array[row.varno];
  // Any column will do for a subquery's, which its own paths have tried.
  List* unknown = lappend(NIL, makeVar(computed_column, 1, INT8OID, -1, InvalidOid, 0));
  return called_by_postgres([&] {
    Expr* stored = row_of_table(entry, row);
    return stored != nullptr ? stored : row_of_subquery(entry, row, unknown);
  });
}

const char* volatile_function_in(List* expressions) {
  const char* name = "nextval";  // That of an identity column is no call.
  const auto is_volatile = [](Oid function, void* found) {
    if (func_volatile(function) != PROVOLATILE_VOLATILE) return false;
    *static_cast<const char**>(found) = format_procedure(function);
    return true;
  };
  any_node(expressions, [&](Node* node) {
    return check_functions_in_node(node, is_volatile, static_cast<void*>(&name));
  });
  return name;
}

Plan* subplan(const PlannerInfo& root, int plan_id) {
  return nth<Plan>(root.glob->subplans, plan_id - 1);
}

// Of a row of a call's arguments, in ordinary ones. Sending a vector to the backend takes far
// longer than its distance does, and a correlated subquery may send it again for each outer value.
double weight_of(const List* arguments, bool is_correlated) {
  constexpr double elements_for_a_value = 32;
  constexpr double outer_values = 1000;  // At a guess.
  double elements = 0;
  for (const Node* each : ListOf<Node>(arguments))
    elements += estimated_dimensions(exprType(each), exprTypmod(each));
  return 1 + elements / elements_for_a_value * (is_correlated ? outer_values : 1);
}

// The most rows that a node with outer values yields for one of them.
double correlated_rows(Plan* node) {
  const auto is_outer = [](Node* each) {
    return IsA(each, Param) && as<Param>(each)->paramkind == PARAM_EXEC;
  };
  const bool is_join = IsA(node, HashJoin) || IsA(node, NestLoop);
  double rows = 0;
  if (any_node(node->qual, is_outer) || (is_join && any_node(as<Join>(node)->joinqual, is_outer))) {
    rows = node->plan_rows;
  }
  const bool computes_with_them = any_node(node->targetlist, is_outer);
  for_each_child(node, [&](Plan* child) {
    rows = std::max({rows, correlated_rows(child), computes_with_them ? child->plan_rows : 0});
  });
  return rows;
}

}  // namespace

bool is_user_table(const RangeTblEntry& entry) {
  return entry.rtekind == RTE_RELATION && entry.relid >= FirstNormalObjectId &&
         (entry.relkind == RELKIND_RELATION || entry.relkind == RELKIND_MATVIEW) &&
         entry.tablesample == nullptr;
}

bool is_fusable(const PlannerInfo& root, int plan_id) {
  Plan* top = subplan(root, plan_id);
  if (top != nullptr && IsA(top, Material)) top = outerPlan(top);
  return top != nullptr && is_one_fragment(top, root.glob->subplans);
}

bool Eligibility::refuse(const char* reason) const {
  if (!planning_.findings->wants_reasons) return false;
  StringInfo part = makeStringInfo();
  appendStringInfoString(part, part_);
  const char* separator = " of ";
  for (int index = -1; (index = bms_next_member(relations_, index)) >= 0;) {
    const RangeTblEntry* entry = root_->simple_rte_array[index];
    if (entry->rtekind == RTE_JOIN) continue;
    appendStringInfo(part, "%s%s", std::exchange(separator, ", "), entry->eref->aliasname);
  }
  planning_.findings->note(part->data, reason);
  return false;
}

bool Eligibility::can_scan(const RangeTblEntry& entry) const {
  if (entry.rtekind != RTE_RELATION)
    return refuse("its rows come from a function or VALUES, which PostgreSQL runs");
  if (!is_user_table(entry)) return refuse(kind_of_table(entry));
  Relation table = table_open(entry.relid, NoLock);
  const bool is_heap = table->rd_tableam == GetHeapamTableAmRoutine();
  const bool readable = !RELATION_IS_OTHER_TEMP(table);
  table_close(table, NoLock);
  if (!is_heap)
    return refuse("its access method is not heap; ALTER TABLE ... SET ACCESS METHOD changes that");
  return readable || refuse("it is a temporary table of another session");
}

template <typename Work>
bool Eligibility::passes(Work work) {
  const char* objection = called_by_postgres([&]() -> const char* {
    FragmentBuilder builder;
    const Findings& findings = *planning_.findings;
    builder.expressions().expose_to(findings.exposure());
    builder.expressions().derive_with([&](Expr* /*expression*/, const Var& column,
                                          plan::Type /*type*/, bool is_risky) {
      const bool derives = would_derive(*root_, column, is_risky ? findings.filtered_tables : NIL);
      return derives ? std::optional(ColumnId{computed_column, 1}) : std::nullopt;
    });
    try {
      work(builder, builder.add(plan::Scan{}, 1, builder.new_source()));
    } catch (const Refusal& refusal) {
      return refusal.reason;
    }
    const Requirements& needs = builder.expressions().requirements();
    for (List* inputs : needs.backend_inputs) push(backend_inputs_, inputs);
    assembled_ +=
        std::ranges::count(needs.backend_calls, BackendCall::Kind::aggregate, &BackendCall::kind);
    for (const plan::Operator& each : builder.fragment().operators) {
      sorts_ += std::holds_alternative<plan::Sort>(each.step) ? 1 : 0;
    }
    return nullptr;
  });
  return objection == nullptr || refuse(objection);
}

Node* Eligibility::simplified(void* expression, bool keep_aggregates) {
  bool possible = true;
  Node* simple = rewrite(as<Node>(expression), [&](Node* node) -> void* {
    if (Expr* row = row_of_fields(*root_, node)) return row;
    // A literal of INSERT ... SELECT, which the INSERT takes from its own copy.
    if (IsA(node, Const) && as<Const>(node)->consttype == UNKNOWNOID)
      return makeNullConst(TEXTOID, -1, InvalidOid);
    if (IsA(node, PlaceHolderVar)) {
      Node* inner = simplified(as<PlaceHolderVar>(node)->phexpr);
      possible = possible && inner != nullptr;
      return inner != nullptr ? inner : node;
    }
    if (IsA(node, SubPlan) || IsA(node, AlternativeSubPlan)) {
      const List* all =
          IsA(node, SubPlan) ? lappend(NIL, node) : as<AlternativeSubPlan>(node)->subplans;
      for (SubPlan* each : ListOf<SubPlan>(all)) {
        const bool is_allowed = planning_.is_pure && planning_.allows(Stage::subplans);
        possible = possible &&
                   ((is_allowed &&
                     (is_fusable(*root_, each->plan_id) ||
                      can_feed_subquery(subplan(*root_, each->plan_id), root_->glob->subplans))) ||
                    refuse(planning_.is_pure ? subquery_stays_native : statement_is_impure)) &&
                   can_compute(lappend(list_copy(each->args), each->testexpr));
      }
      subqueries_ = lappend(subqueries_, llast(all));
    } else if (!IsA(node, WindowFunc) && !IsA(node, GroupingFunc) && !returns_set(node) &&
               (keep_aggregates || !IsA(node, Aggref))) {
      return nullptr;
    }
    return makeVar(computed_column, 1, exprType(node), exprTypmod(node), exprCollation(node), 0);
  });
  return possible ? simple : nullptr;
}

bool Eligibility::can_compute(List* expressions) {
  if (expressions == NIL) return true;
  List* simple = as<List>(simplified(expressions));
  if (simple == NIL) return false;
  any_node(simple, [&](Node* node) {
    if (IsA(node, OpExpr) || IsA(node, FuncExpr) || IsA(node, ScalarArrayOpExpr)) ++operations_;
    return false;
  });
  return passes([&](FragmentBuilder& builder, plan::OperatorId /*rows*/) {
    for (Expr* each : ListOf<Expr>(simple)) {
      if (each != nullptr) builder.translate(each);
    }
  });
}

bool Eligibility::can_defer(List* expressions) {
  if (expressions == NIL) return true;
  if (contain_volatile_functions(as<Node>(expressions)))
    return refuse(
        psprintf("later steps need the values of %s, which is volatile; call it in the outermost "
                 "select list only",
                 volatile_function_in(expressions)));
  if (expression_returns_set(as<Node>(expressions)) && !expands_sets_first(*root_) &&
      !expands_sets_midway(*root_) && !expands_sets_last(*root_))
    return refuse(misplaced_set);
  Node* simple = simplified(expressions);
  // A placeholder has its value where it is computed, and is NULL where an outer join says so.
  List* placeholders = NIL;
  any_node(expressions, [&](Node* node) {
    if (IsA(node, PlaceHolderVar)) placeholders = lappend(placeholders, node);
    return false;
  });
  if (simple == nullptr || !can_compute(placeholders)) return false;
  const List* columns = pull_var_clause(simple, 0);
  return passes(
      [&](FragmentBuilder& builder, plan::OperatorId /*rows*/) { builder.translate_all(columns); });
}

bool Eligibility::can_group(List* clauses, List* results) {
  List* keys = get_sortgrouplist_exprs(clauses, root_->processed_tlist);
  auto* simple = as<List>(simplified(lappend(lappend(NIL, keys), results), true));
  if (simple == NIL) return false;
  group_keys_ = nth<List>(simple, 0);
  any_node(results, [&](Node* node) {
    if (IsA(node, OpExpr) || IsA(node, FuncExpr)) ++operations_;
    const auto* call = as<Aggref>(node);
    if (IsA(node, Aggref) && is_users_function(call->aggfnoid))
      users_aggregates_ = lappend(users_aggregates_, node);
    if (IsA(node, Aggref) && (call->aggtranstype == TEXTOID || call->aggtranstype == BPCHAROID)) {
      extremes_ = lappend(extremes_, argument_of(*call, 0));
    }
    return false;
  });
  return passes([&](FragmentBuilder& builder, plan::OperatorId rows) {
    AggregateBuilder groups(builder, rows);
    for (int i = 0; i < list_length(clauses); ++i) {
      auto* key = nth<Expr>(nth<List>(simple, 0), i);
      groups.add_key(key, nth<SortGroupClause>(clauses, i)->eqop, collation_of(key));
    }
    groups.lift(nth<List>(simple, 1));
    groups.finish(1);
  });
}

bool Eligibility::can_sort(List* clauses) {
  List* keys = get_sortgrouplist_exprs(clauses, root_->processed_tlist);
  const auto* simple = as<List>(simplified(keys));
  sorted_ = list_concat(sorted_, simple);
  if (simple == NIL) return false;
  return passes([&](FragmentBuilder& builder, plan::OperatorId /*rows*/) {
    for (int i = 0; i < list_length(clauses); ++i) {
      auto* key = nth<Expr>(simple, i);
      sort_key(builder, key, nth<SortGroupClause>(clauses, i)->sortop, collation_of(key), false);
    }
  });
}

std::uint32_t Eligibility::searched_dimensions(List* clauses) const {
  const Query& query = *root_->parse;
  if (!is_limit(query.limitCount) || query.hasTargetSRFs || planning_.is_correlated) return 0;
  Node* key = get_sortgroupclause_expr(nth<SortGroupClause>(clauses, 0), root_->processed_tlist);
  const std::optional<VectorDistance> distance = as_vector_distance(key);
  if (!distance) return 0;
  Node* simple = Eligibility(planning_, root_, part_).simplified(key);
  const bool searches = simple != nullptr && called_by_postgres([&] {
                          ExpressionTranslator expressions;
                          return as_vector_search(expressions, as<Expr>(simple)).has_value();
                        });
  return searches ? distance->estimated_dimensions() : 0;
}

bool Eligibility::can_limit() const {
  const auto fits = [](Node* count) {
    return count == nullptr || called_by_postgres([&] { return is_parameter(as<Expr>(count)); });
  };
  return (fits(root_->parse->limitOffset) && fits(root_->parse->limitCount)) ||
         refuse(
             "its count has a column or a volatile function in it; filter on row_number() instead");
}

bool Eligibility::can_expand(Node* call) {
  return (columns_of_set(call) != nullptr || refuse(objection_to_set(call))) &&
         can_compute(arguments_of(call));
}

Cost Eligibility::expansion_cost(Node* call, double rows) const {
  constexpr double rows_of_table = 100;  // As PostgreSQL guesses.
  const double values = distinct_values(arguments_of(call), rows);
  call = expression_of(call);
  const double each =
      IsA(call, TableFunc) ? rows_of_table : expression_returns_set_rows(root_, call);
  // A member takes the backend far less than a call does.
  const cost::Work work = cost::compute(values * (2 + each / 4));
  planning_.findings->note_backend_help(as<Expr>(call), work);
  return planning_.price(work + cost::aggregate(rows, values, 1, 0) +
                         cost::keyed_join(values * each, rows, rows * each, 0));
}

double Eligibility::distinct_values(List* expressions, double rows) const {
  const auto is_unknown = [&](Node* node) {
    if (!IsA(node, Var)) return false;
    const int relation = as<Var>(node)->varno;
    return is_computed_column(node) || relation >= root_->simple_rel_array_size ||
           root_->simple_rel_array[relation] == nullptr;
  };
  if (any_node(expressions, is_unknown) || contain_agg_clause(as<Node>(expressions))) return rows;
  return estimate_num_groups(root_, expressions, rows, nullptr, nullptr);
}

Cost Eligibility::ranking_cost(Expr* value, double rows, double wanted) const {
  const plan::Collation collation = called_by_postgres(
      [&] { return device_collation(collation_of(value)).value_or(plan::bytewise); });
  if (collation == plan::bytewise) return 0;
  const double texts = distinct_values(lappend(NIL, value), rows);
  const cost::Work work =
      collation.locale != 0 ? cost::rank_by_weights(rows, texts, wanted) : cost::rank(rows, texts);
  planning_.findings->note_backend_help(value, work);
  return planning_.price(work);
}

Cost Eligibility::further_cost(double rows) const {
  Cost total = sorts_ * planning_.price(cost::sort(rows, rows, 2)) +
               assembled_ * (planning_.price(cost::hand_back(rows, 4)) +
                             planning_.price(cost::feed(rows, 2)));
  for (List* inputs : ListOf<List>(backend_inputs_)) {
    const double values = distinct_values(inputs, rows);
    const double weight = weight_of(inputs, planning_.is_correlated);
    const cost::Work work = cost::compute(values * weight);
    total += planning_.price(cost::aggregate(rows, values, 1, 0)) +
             planning_.price(cost::keyed_join(values, rows, rows, 0)) + planning_.price(work);
    // A search's few candidates must not stand for all the vectors that a filter sends.
    List* noted = weight > 1 ? lappend(list_copy(inputs), makeString(pstrdup(part_))) : inputs;
    planning_.findings->note_backend_help(as<Expr>(noted), work);
  }
  for (Expr* call : ListOf<Expr>(users_aggregates_)) {
    total += planning_.price(cost::compute(rows));
    planning_.findings->note_backend_help(call, cost::compute(rows));
  }
  for (Expr* key : ListOf<Expr>(sorted_))
    total += ranking_cost(key, rows, root_->limit_tuples > 0 ? root_->limit_tuples : rows);
  for (Expr* text : ListOf<Expr>(extremes_))
    total += ranking_cost(text, rows, group_keys_ == NIL ? 1 : distinct_values(group_keys_, rows));
  for (const SubPlan* subquery : ListOf<SubPlan>(subqueries_)) {
    Plan* top = subplan(*root_, subquery->plan_id);
    const double values = subquery->args == NIL ? 1 : distinct_values(subquery->args, rows);
    const auto join = subquery->testexpr == nullptr || subquery->useHashTable ? cost::keyed_join
                                                                              : cost::keyless_join;
    total += top->startup_cost + correlation_cost(planning_, values, correlated_rows(top)) +
             planning_.price(join(top->plan_rows, rows, rows, 1));
  }
  return total;
}

}  // namespace pg_gpu::postgres
