#include "postgres/planner/expressions/digits.h"

#include "postgres/common/trees.h"
#include "postgres/planner/expressions/formulas.h"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"
#include "utils/typcache.h"
}

namespace pg_gpu::postgres {
namespace {

Expr* numeric_constant(const char* digits) {
  const Datum value = DirectFunctionCall3(numeric_in, CStringGetDatum(digits),
                                          ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
  return as<Expr>(makeConst(NUMERICOID, -1, InvalidOid, -1, value, false, false));
}

Oid function_of(Node* node) {
  if (IsA(node, FuncExpr)) return as<FuncExpr>(node)->funcid;
  return IsA(node, OpExpr) ? as<OpExpr>(node)->opfuncid : InvalidOid;
}

const List* operands_of(Node* node) {
  if (IsA(node, FuncExpr)) return as<FuncExpr>(node)->args;
  return IsA(node, OpExpr) ? as<OpExpr>(node)->args : NIL;
}

bool has_long_fraction(Node* node, void* context) {
  if (node == nullptr) return false;
  if (!IsA(node, List) && !IsA(node, CaseWhen) && exprType(node) != NUMERICOID) return false;
  switch (function_of(node)) {
    case F_EXP_NUMERIC:
    case F_LN_NUMERIC:
    case F_NUMERIC_DIV:
    case F_SQRT_NUMERIC: return true;
    case F_CEIL_NUMERIC:
    case F_CEILING_NUMERIC:
    case F_FLOOR_NUMERIC:
    case F_NUMERIC_NUMERIC_INT4:
    case F_ROUND_NUMERIC:
    case F_ROUND_NUMERIC_INT4:
    case F_TRUNC_NUMERIC:
    case F_TRUNC_NUMERIC_INT4: return false;
    default: return expression_tree_walker(node, tree_callback(has_long_fraction), context);
  }
}

bool multiplies_fractions(Node* node) {
  if (function_of(node) != F_NUMERIC_MUL) return false;
  const List* factors = operands_of(node);
  return has_long_fraction(nth<Node>(factors, 0), nullptr) &&
         has_long_fraction(nth<Node>(factors, 1), nullptr);
}

bool makes_wide(Node* node) {
  if (multiplies_fractions(node)) return true;
  if (IsA(node, RelabelType))
    return type_of(node) == NUMERICOID && type_of(as<RelabelType>(node)->arg) == BYTEAOID;
  if (function_of(node) != F_NUMERIC_MUL) return false;
  for (const Const* factor : ListOf<Const>(operands_of(node))) {
    if (!IsA(factor, Const) || factor->constisnull) continue;
    const auto exceeds = [&](Datum bound) {
      return DatumGetBool(DirectFunctionCall2(numeric_gt, factor->constvalue, bound));
    };
    if (exceeds(NumericGetDatum(int64_to_numeric(PG_INT64_MAX))) &&
        !exceeds(as<Const>(numeric_constant("1e20"))->constvalue)) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool is_wide(Expr* value) { return type_of(value) == NUMERICOID && contains(value, makes_wide); }

bool works_on_wide(Expr* expression) {
  for (Expr* operand : ListOf<Expr>(operands_of(as<Node>(expression)))) {
    if (is_wide(operand)) return true;
  }
  return is_wide(expression);
}

Expr* packed(Expr* value) { return relabelled(value, BYTEAOID); }

Expr* unpacked(Expr* bytes) { return relabelled(bytes, NUMERICOID); }

Expr* wide_factor() {
  return call_postgres([] { return numeric_constant("1e19"); });
}

Expr* unless_nan(Expr* value) {
  return call_postgres([&] {
    const Oid equality = lookup_type_cache(NUMERICOID, TYPECACHE_EQ_OPR)->eq_opr;
    Expr* test = make_opclause(equality, NUMERICOID, false, value, numeric_constant("NaN"),
                               InvalidOid, InvalidOid);
    set_opfuncid(as<OpExpr>(test));
    NodeSetTag(test, T_NullIfExpr);
    return test;
  });
}

bool has_wide_fraction(Expr* value) {
  return has_wide_square(value) && contains(value, multiplies_fractions);
}

bool has_wide_square(Expr* value) {
  return call_postgres([&] { return has_long_fraction(as<Node>(value), nullptr); });
}

}  // namespace pg_gpu::postgres
