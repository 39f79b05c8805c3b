#include "postgres/planner/elimination/expressions.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "parser/parse_coerce.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
}

namespace pg_gpu::postgres::elimination {

Relids tables_of(void* expression) {
  Relids tables = nullptr;
  any_node(expression, [&](Node* node) {
    if (IsA(node, Var)) tables = bms_add_member(tables, as<Var>(node)->varno);
    return false;
  });
  return tables;
}

Expr* converted(Expr* value, Oid type) {
  return as<Expr>(coerce_to_target_type(nullptr, as<Node>(value), type_of(value), type, -1,
                                        COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1));
}

Expr* number(int value) {
  return as<Expr>(makeConst(NUMERICOID, -1, InvalidOid, -1,
                            NumericGetDatum(int64_to_numeric(value)), false, false));
}

Expr* float_number(double value) {
  return as<Expr>(
      makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(value), false, true));
}

Expr* magnitude_of(Expr* float8_value) {
  return as<Expr>(makeFuncExpr(F_FLOAT8ABS, FLOAT8OID, lappend(NIL, float8_value), InvalidOid,
                               InvalidOid, COERCE_EXPLICIT_CALL));
}

Expr* operation(const char* symbol, Expr* left, Expr* right) {
  if (left == nullptr || right == nullptr) return left == nullptr ? right : left;
  const Oid type = type_of(right) == FLOAT8OID ? FLOAT8OID : type_of(left);
  List* name =
      lappend(lappend(NIL, makeString(pstrdup("pg_catalog"))), makeString(pstrdup(symbol)));
  const Oid found = OpernameGetOprid(name, type, type);
  Expr* call = make_opclause(found, get_op_rettype(found), false, converted(left, type),
                             converted(right, type), InvalidOid, InvalidOid);
  set_opfuncid(as<OpExpr>(call));
  return call;
}

Expr* is_not_null(Expr* value) {
  NullTest* test = makeNode(NullTest);
  test->arg = value;
  test->nulltesttype = IS_NOT_NULL;
  test->location = -1;
  return &test->xpr;
}

Expr* when(Expr* condition, Expr* result, Expr* otherwise) {
  CaseWhen* branch = makeNode(CaseWhen);
  branch->expr = condition;
  branch->result = result;
  branch->location = -1;
  CaseExpr* choice = makeNode(CaseExpr);
  choice->casetype = type_of(result);
  choice->args = lappend(NIL, branch);
  choice->defresult =
      otherwise != nullptr ? otherwise : as<Expr>(makeNullConst(choice->casetype, -1, InvalidOid));
  choice->location = -1;
  return &choice->xpr;
}

Expr* or_else(Expr* value, Expr* substitute) {
  CoalesceExpr* first = makeNode(CoalesceExpr);
  first->coalescetype = type_of(value);
  first->args = lappend(lappend(NIL, value), substitute);
  first->location = -1;
  return &first->xpr;
}

Expr* unless_nan(Expr* numeric) {
  Expr* nan = number(0);
  as<Const>(nan)->constvalue =
      DirectFunctionCall1(float8_numeric, Float8GetDatum(get_float8_nan()));
  return when(operation("<", copy_node(numeric), nan), numeric);
}

Expr* extreme(MinMaxOp which, List* numerics) {
  MinMaxExpr* chosen = makeNode(MinMaxExpr);
  chosen->minmaxtype = NUMERICOID;
  chosen->op = which;
  chosen->args = numerics;
  chosen->location = -1;
  return &chosen->xpr;
}

Aggref* aggregate(Oid function, Expr* argument) {
  Aggref* call = makeNode(Aggref);
  call->aggfnoid = function;
  call->aggtype = argument != nullptr ? type_of(argument) : INT8OID;
  call->aggstar = argument == nullptr;
  if (argument != nullptr) {
    call->aggcollid = call->inputcollid = exprCollation(as<Node>(argument));
    call->aggargtypes = lappend_oid(NIL, call->aggtype);
    call->args = lappend(NIL, makeTargetEntry(argument, 1, nullptr, false));
  }
  call->aggkind = AGGKIND_NORMAL;
  call->aggsplit = AGGSPLIT_SIMPLE;
  call->aggno = call->aggtransno = call->location = -1;
  return call;
}

Aggref* sum_of(Expr* numeric_or_float) {
  return aggregate(type_of(numeric_or_float) == FLOAT8OID ? F_SUM_FLOAT8 : F_SUM_NUMERIC,
                   numeric_or_float);
}

}  // namespace pg_gpu::postgres::elimination
