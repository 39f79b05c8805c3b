#include "postgres/planner/elimination/hidden_errors.h"

#include <cstring>

#include "postgres/planner/elimination/polynomial.h"

extern "C" {
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres::elimination {
namespace {

constexpr char virtual_column = 'v';

// Otherwise its columns are computed before the join.
bool may_be_pulled_up(const Query& subquery) {
  return subquery.commandType == CMD_SELECT && !subquery.hasAggs && !subquery.hasWindowFuncs &&
         subquery.groupClause == NIL && subquery.distinctClause == NIL &&
         subquery.setOperations == nullptr && subquery.limitCount == nullptr &&
         subquery.limitOffset == nullptr;
}

bool output_may_raise(Query* subquery, AttrNumber column) {
  check_stack_depth();
  if (!may_be_pulled_up(*subquery)) return false;
  const TargetEntry* target = get_tle_by_resno(subquery->targetList, column);
  if (target == nullptr) return true;  // The whole row.
  Node* value = flattened(subquery, target->expr);
  return !cannot_raise(as<Expr>(value)) || columns_hide_errors(subquery, value);
}

bool with_query_may_raise(const Query& query, const RangeTblEntry& entry, AttrNumber column) {
  for (const CommonTableExpr* with : ListOf<CommonTableExpr>(query.cteList)) {
    if (entry.ctelevelsup != 0 || std::strcmp(with->ctename, entry.ctename) != 0) continue;
    const bool is_inlined =
        with->ctematerialized == CTEMaterializeNever ||
        (with->ctematerialized == CTEMaterializeDefault && with->cterefcount == 1);
    return is_inlined && output_may_raise(as<Query>(with->ctequery), column);
  }
  return true;  // Of another level, which is not at hand.
}

bool may_be_inlined(const RangeTblFunction& function) {
  return IsA(function.funcexpr, FuncExpr) &&
         is_users_function(as<FuncExpr>(function.funcexpr)->funcid);
}

bool hides_error(const Query& query, const Var& column) {
  const RangeTblEntry* entry = rt_fetch(column.varno, query.rtable);
  switch (entry->rtekind) {
    case RTE_RELATION:
      return column.varattno > 0 &&
             get_attgenerated(entry->relid, column.varattno) == virtual_column;
    case RTE_SUBQUERY: return output_may_raise(entry->subquery, column.varattno);
    case RTE_CTE: return with_query_may_raise(query, *entry, column.varattno);
    case RTE_FUNCTION: return may_be_inlined(*nth<RangeTblFunction>(entry->functions, 0));
    default: return false;
  }
}

}  // namespace

Node* flattened(Query* query, void* expression) {
  auto* node = as<Node>(expression);
#if PG_VERSION_NUM >= 180000
  if (query->hasGroupRTE) node = flatten_group_exprs(nullptr, query, node);
#endif
#if PG_VERSION_NUM >= 160000
  return flatten_join_alias_vars(nullptr, query, node);
#else
  return flatten_join_alias_vars(query, node);
#endif
}

bool columns_hide_errors(Query* query, void* expressions) {
  return any_node(expressions, [&](Node* node) {
    return IsA(node, Var) && as<Var>(node)->varlevelsup == 0 && hides_error(*query, *as<Var>(node));
  });
}

}  // namespace pg_gpu::postgres::elimination
