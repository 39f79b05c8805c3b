#include "postgres/planner/elimination/rewrite.h"

#include <algorithm>

#include "postgres/common/privileges.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/elimination/aggregates.h"
#include "postgres/planner/elimination/buckets.h"
#include "postgres/planner/elimination/hidden_errors.h"

extern "C" {
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

using namespace elimination;

constexpr int most_tables = 100;
constexpr double fewest_exploded_rows = 50'000;
constexpr double explosion = 4;

double most_joined_rows(Plan* node) {
  if (node == nullptr) return 0;
  check_stack_depth();
  const bool joins = IsA(node, HashJoin) || IsA(node, MergeJoin) || IsA(node, NestLoop);
  double most = joins ? node->plan_rows : 0;
  for_each_child(node, [&](Plan* child) { most = std::max(most, most_joined_rows(child)); });
  return most;
}

double stored_rows(Oid relation) {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
  if (row == nullptr) return 0;
  const double rows = reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->reltuples;
  ReleaseSysCache(row);
  return std::max(rows, 0.0);
}

List* with_conjuncts(List* conditions, Node* condition) {
  if (!is_andclause(condition))
    return condition != nullptr ? lappend(conditions, condition) : conditions;
  for (Node* each : ListOf<Node>(as<BoolExpr>(condition)->args))
    conditions = with_conjuncts(conditions, each);
  return conditions;
}

bool collect_inner_join(Query* query, Node* from, InnerJoin& join) {
  check_stack_depth();
  if (IsA(from, RangeTblRef)) {
    const int table = as<RangeTblRef>(from)->rtindex;
    const RangeTblEntry* entry = rt_fetch(table, query->rtable);
    join.tables = bms_add_member(join.tables, table);
    // A function may always refer to the tables before it.
    const bool is_lateral = entry->rtekind == RTE_FUNCTION
                                ? contain_vars_of_level(as<Node>(entry->functions), 0)
                                : entry->lateral;
    return !is_lateral && !entry->self_reference && entry->tablesample == nullptr;
  }
  const auto* pair = as<JoinExpr>(from);
  const bool is_pair = IsA(from, JoinExpr);
  if (is_pair && pair->jointype != JOIN_INNER) return false;
  for (Node* side : ListOf<Node>(is_pair ? lappend(lappend(NIL, pair->larg), pair->rarg)
                                         : as<FromExpr>(from)->fromlist)) {
    if (!collect_inner_join(query, side, join)) return false;
  }
  join.conditions = with_conjuncts(
      join.conditions, flattened(query, is_pair ? pair->quals : as<FromExpr>(from)->quals));
  return true;
}

// Notes which tables' columns are needed at the top. False if an aggregate needs the join's rows.
bool find_kept_tables(List* results, InnerJoin& join) {
  bool is_possible = true;
  const List* kept = rewrite(results, [&](Node* node) -> void* {
    if (!IsA(node, Aggref)) return nullptr;
    const Handling handling = handling_of(*as<Aggref>(node));
    is_possible = is_possible && handling != Handling::none;
    return handling == Handling::measures ? makeBoolConst(true, false) : node;
  });
  join.kept_tables = tables_of(const_cast<List*>(kept));
  return is_possible;
}

bool spans_levels(List* expressions) {
  return any_node(expressions, [](Node* node) {
    return IsA(node, SubLink) || (IsA(node, Var) && as<Var>(node)->varlevelsup != 0);
  });
}

// The rewritten query may not call them, and so would not check who may.
bool has_restricted_builtin(List* expressions) {
  const auto is_restricted = [](Oid function, void* /*context*/) {
    return !is_users_function(function) && !may_execute(function, ACL_ID_PUBLIC);
  };
  return any_node(expressions, [&](Node* node) {
    return check_functions_in_node(node, is_restricted, nullptr);
  });
}

// The keys whose equal values, such as 1.0 and 1.00, no other key tells apart.
List* loose_keys(const Query& query, List* targets) {
  List* loose = NIL;
  List* strict = NIL;
  for (SortGroupClause* clause : ListOf<SortGroupClause>(query.groupClause)) {
    Node* key = get_sortgroupclause_expr(clause, targets);
    if (IsA(key, Var) && clause->eqop < FirstNormalObjectId) {
      loose = lappend(loose, key);
    } else {
      strict = list_concat(strict, pull_var_clause(key, 0));
    }
  }
  return list_difference(loose, strict);
}

// A rule's action has the tables of the statement that fired it, to have their privileges checked.
bool would_lose_tables(const Query& query, Relids joined) {
  for (int i = 1; i <= list_length(query.rtable); ++i) {
    const RTEKind kind = rt_fetch(i, query.rtable)->rtekind;
    const bool is_lost = kind == RTE_SUBQUERY || (kind == RTE_RELATION && PG_VERSION_NUM >= 160000);
    if (is_lost && !bms_is_member(i, joined)) return true;
  }
  return false;
}

#if PG_VERSION_NUM < 160000
// A view's own entry is there to have its privileges checked.
void keep_unjoined_relations(const Query& original, Relids joined, Query* result) {
  for (int i = 1; i <= list_length(original.rtable); ++i) {
    RangeTblEntry* entry = rt_fetch(i, original.rtable);
    if (entry->rtekind == RTE_RELATION && !bms_is_member(i, joined))
      result->rtable = lappend(result->rtable, entry);
  }
}
#endif

bool rewrite_level(Query* query) {
  InnerJoin join;
  if (query->commandType != CMD_SELECT || !query->hasAggs || query->groupingSets != NIL ||
      !collect_inner_join(query, as<Node>(query->jointree), join) ||
      bms_num_members(join.tables) < 2 || bms_num_members(join.tables) > most_tables ||
      would_lose_tables(*query, join.tables)) {
    return false;
  }
  auto* targets = as<List>(flattened(query, query->targetList));
  List* results = lappend(lappend(NIL, targets), flattened(query, query->havingQual));
  if (spans_levels(results) || spans_levels(join.conditions) ||
      contain_volatile_functions(as<Node>(query)) || columns_hide_errors(query, results) ||
      has_restricted_builtin(results) || !find_kept_tables(results, join)) {
    return false;
  }

  Factor* top = eliminate_variables(*query, join);
  const List* grouped = loose_keys(*query, targets);
  results = rewrite(results, [&](Node* node) -> void* {
    if (IsA(node, Aggref)) return copy_node(rewritten(as<Aggref>(node), *top));
    return IsA(node, Var) ? top->translated(as<Expr>(node), grouped) : nullptr;
  });
  Query result = *query;
  result.targetList = nth<List>(results, 0);
  result.havingQual = nth<Node>(results, 1);
  result.rtable = NIL;
#if PG_VERSION_NUM >= 160000
  result.rteperminfos = NIL;
#endif
#if PG_VERSION_NUM >= 180000
  result.hasGroupRTE = false;
#endif
  if (!top->complete(&result, 0)) return false;
#if PG_VERSION_NUM < 160000
  keep_unjoined_relations(*query, join.tables, &result);
#endif
  *query = *copy_node(&result);
  return true;
}

bool rewrite_levels(Node* node, void* any_was) {
  if (node == nullptr) return false;
  if (!IsA(node, Query))
    return expression_tree_walker(node, tree_callback(rewrite_levels), any_was);
  query_tree_walker(as<Query>(node), tree_callback(rewrite_levels), any_was, 0);
  if (rewrite_level(as<Query>(node))) *static_cast<bool*>(any_was) = true;
  return false;
}

}  // namespace

bool has_exploding_join(const PlannedStmt& statement) {
  double joined = most_joined_rows(statement.planTree);
  for (Plan* each : ListOf<Plan>(statement.subplans))
    joined = std::max(joined, most_joined_rows(each));
  if (joined < fewest_exploded_rows) return false;
  double stored = 0;
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(statement.rtable)) {
    if (entry->rtekind == RTE_RELATION && !entry->inh) stored += stored_rows(entry->relid);
  }
  return joined > explosion * stored;
}

Query* with_joins_eliminated(const Query* query) {
  Query* copy = copy_node(query);
  bool any_was = false;
  rewrite_levels(as<Node>(copy), &any_was);
  return any_was ? copy : nullptr;
}

}  // namespace pg_gpu::postgres
