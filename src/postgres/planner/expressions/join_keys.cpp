#include "postgres/planner/expressions/join_keys.h"

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/planner/expressions/builtins.h"
#include "postgres/planner/expressions/digits.h"
#include "postgres/types/datum.h"

extern "C" {
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

bool is_hashable_equality(Node* condition) {
  const auto* test = as<OpExpr>(condition);
  return IsA(condition, OpExpr) && list_length(test->args) == 2 &&
         contain_var_clause(nth<Node>(test->args, 0)) &&
         contain_var_clause(nth<Node>(test->args, 1)) && op_strict(test->opno) &&
         op_hashjoinable(test->opno, exprType(nth<Node>(test->args, 0)));
}

FuncExpr* call_of(Oid function, Oid result, List* arguments, Oid collation) {
  return makeFuncExpr(function, result, arguments, InvalidOid, collation, COERCE_EXPLICIT_CALL);
}

}  // namespace

bool is_device_equality(const OpExpr& test) {
  const Oid function = get_opcode(test.opno);
  return called_by_postgres([&] {
    if (works_on_wide(const_cast<Expr*>(&test.xpr))) return false;
    const std::optional<Builtin> builtin = find_function(function);
    const auto takes = [&](int side) {
      auto* value = nth<Node>(test.args, side);
      // A varchar that is compared as a char may have trailing blanks.
      while (builtin->blank_padded && IsA(value, RelabelType))
        value = as<Node>(as<RelabelType>(value)->arg);
      const std::optional<plan::Type> type = device_type(exprType(value), exprTypmod(value));
      return type && (builtin->blank_padded ? type->padded_length != 0 : builtin->takes(*type));
    };
    return builtin && takes(0) && takes(1) &&
           (!OidIsValid(test.inputcollid) || device_collation(test.inputcollid));
  });
}

List* equal_hashes(const List* conditions) {
  List* tests = NIL;
  for (Node* condition : ListOf<Node>(conditions)) {
    if (!is_hashable_equality(condition)) continue;
    const OpExpr& test = *as<OpExpr>(condition);
    if (is_device_equality(test)) return NIL;
    RegProcedure left = InvalidOid;
    RegProcedure right = InvalidOid;
    if (!get_op_hash_functions(test.opno, &left, &right)) continue;
    const auto hash = [&](Oid function, int side) {
      return call_of(function, INT4OID, lappend(NIL, list_nth(test.args, side)), test.inputcollid);
    };
    tests =
        lappend(tests, call_of(F_INT4EQ, BOOLOID,
                               lappend(lappend(NIL, hash(left, 0)), hash(right, 1)), InvalidOid));
  }
  return tests;
}

}  // namespace pg_gpu::postgres
