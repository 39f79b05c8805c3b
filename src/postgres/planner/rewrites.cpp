#include "postgres/planner/rewrites.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

// Null unless the node tests a value against the elements of an ARRAY(SELECT ...), and those are
// the subquery's own values. The test must be a built-in = ANY or <> ALL.
Node* searched_column(Node* node) {
  if (!IsA(node, ScalarArrayOpExpr)) return nullptr;
  const auto& test = *as<ScalarArrayOpExpr>(node);
  const auto* array = nth<SubLink>(test.args, 1);
  if (!IsA(array, SubLink) || array->subLinkType != ARRAY_SUBLINK) return nullptr;
  Node* column = as<Node>(nth<TargetEntry>(as<Query>(array->subselect)->targetList, 0)->expr);
  const Oid equality = test.useOr ? test.opno : get_negator(test.opno);
  const bool is_fit = !type_is_array_domain(exprType(column)) && OidIsValid(equality) &&
                      equality < FirstNormalObjectId &&
                      op_hashjoinable(equality, exprType(nth<Node>(test.args, 0)));
  return is_fit ? column : nullptr;
}

Node* as_subquery(Node* node, void* context) {
  if (node == nullptr) return nullptr;
  if (IsA(node, Query))
    return as<Node>(query_tree_mutator(as<Query>(node), tree_callback(as_subquery), context, 0));
  node = expression_tree_mutator(node, tree_callback(as_subquery), context);
  Node* column = searched_column(node);
  if (column == nullptr) return node;

  const auto& test = *as<ScalarArrayOpExpr>(node);
  Param* value = makeNode(Param);
  value->paramkind = PARAM_SUBLINK;
  value->paramid = 1;
  value->paramtype = exprType(column);
  value->paramtypmod = exprTypmod(column);
  value->paramcollid = exprCollation(column);
  value->location = -1;
  auto* subquery = nth<SubLink>(test.args, 1);
  subquery->subLinkType = ANY_SUBLINK;
  subquery->testexpr = as<Node>(make_opclause(test.useOr ? test.opno : get_negator(test.opno),
                                              BOOLOID, false, nth<Expr>(test.args, 0),
                                              as<Expr>(value), InvalidOid, test.inputcollid));
  set_opfuncid(as<OpExpr>(subquery->testexpr));
  return test.useOr ? as<Node>(subquery) : as<Node>(make_notclause(as<Expr>(subquery)));
}

}  // namespace

Query* with_arrays_as_subqueries(Query* query) {
  const bool has_any =
      any_node_of_query(query, [](Node* node) { return searched_column(node) != nullptr; });
  return has_any ? as<Query>(as_subquery(as<Node>(query), nullptr)) : query;
}

// One with no FROM only names expressions, and is better pulled up.
Query* with_laterals_kept(const Query* query) {
  Query* copy = copy_node(query);
  any_node_of_query(copy, [](Node* node) {
    const auto* entry = as<RangeTblEntry>(node);
    Query* lateral = IsA(node, RangeTblEntry) && entry->lateral ? entry->subquery : nullptr;
    if (lateral != nullptr && lateral->rtable != NIL && lateral->limitOffset == nullptr) {
      lateral->limitOffset = as<Node>(
          makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(0), false, true));
    }
    return false;
  });
  return copy;
}

}  // namespace pg_gpu::postgres
