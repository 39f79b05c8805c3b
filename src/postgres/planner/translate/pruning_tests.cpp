#include "postgres/planner/translate/pruning_tests.h"

#include "postgres/common/trees.h"
#include "postgres/planner/expressions/builtins.h"
#include "postgres/planner/expressions/formulas.h"

extern "C" {
#include "access/table.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/typcache.h"
}

namespace pg_gpu::postgres {
namespace {

List* constraint_of(Oid table) {
  if (!get_rel_relispartition(table)) return NIL;
  Relation partition = table_open(table, NoLock);
  List* constraint = RelationGetPartitionQual(partition);
  table_close(partition, NoLock);
  return as<List>(eval_const_expressions(nullptr, as<Node>(constraint)));
}

bool is_unknown_at_start(Node* node) {
  return IsA(node, SubPlan) || (IsA(node, Param) && as<Param>(node)->paramkind != PARAM_EXTERN);
}

// PostgreSQL proves nothing with an operator that depends on the time zone.
Expr* without_zoned_operator(Expr* condition) {
  auto* test = as<OpExpr>(condition);
  if (!IsA(condition, OpExpr) || !find_function(test->opfuncid).value_or(Builtin{}).zoned)
    return condition;
  Expr* left = as_instant(nth<Expr>(test->args, 0));
  Expr* right = as_instant(nth<Expr>(test->args, 1));
  return call_postgres([&] {
    const Oid family = lookup_type_cache(TIMESTAMPTZOID, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    const auto strategy = static_cast<int16>(get_op_opfamily_strategy(test->opno, family));
    const Oid plain = get_opfamily_member(family, TIMESTAMPTZOID, TIMESTAMPTZOID, strategy);
    if (!OidIsValid(plain)) return condition;
    return make_opclause(plain, BOOLOID, false, left, right, InvalidOid, InvalidOid);
  });
}

}  // namespace

List* pruning_test(std::uint32_t input, Oid table, const Scan& scan) {
  List* test = list_with({call_postgres([&] { return makeInteger(static_cast<int>(input)); })});
  List* constraint =
      scan.plan.qual == NIL ? NIL : call_postgres([&] { return constraint_of(table); });
  if (constraint == NIL) return test;
  List* conditions = NIL;
  for (Expr* condition : ListOf<Expr>(scan.plan.qual)) {
    const bool may_prune = call_postgres([&] {
      Bitmapset* key = nullptr;
      Bitmapset* used = nullptr;
      pull_varattnos(as<Node>(constraint), 1, &key);
      pull_varattnos(as<Node>(condition), scan.scanrelid, &used);
      return bms_is_subset(used, key) && !any_node(condition, is_unknown_at_start) &&
             (contain_mutable_functions(as<Node>(condition)) ||
              any_node(condition, [](Node* node) { return IsA(node, Param); }));
    });
    if (may_prune) push(conditions, without_zoned_operator(condition));
  }
  if (conditions == NIL) return test;
  call_postgres([&] {
    conditions = copy_node(conditions);
    ChangeVarNodes(as<Node>(conditions), static_cast<int>(scan.scanrelid), 1, 0);
  });
  return concatenated(test, list_with({constraint, conditions}));
}

}  // namespace pg_gpu::postgres
