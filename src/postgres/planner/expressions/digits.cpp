#include "postgres/planner/expressions/digits.h"

#include <algorithm>
#include <array>

#include "postgres/common/trees.h"
#include "postgres/planner/expressions/formulas.h"

extern "C" {
#include "catalog/pg_statistic.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
}

namespace pg_gpu::postgres {
namespace {

using Test = bool (*)(Node*);

// Marks a column that holds long fractions. It is no modifier that a user can declare.
constexpr int32 long_fraction_modifier = 0;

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
  if (IsA(node, ScalarArrayOpExpr)) return as<ScalarArrayOpExpr>(node)->args;
  return IsA(node, OpExpr) ? as<OpExpr>(node)->args : NIL;
}

// Whether the digits of a node that passes the test show in those of `node`.
bool has_digits_of(Node* node, void* test) {
  if (node == nullptr) return false;
  if (!IsA(node, List) && !IsA(node, CaseWhen) && exprType(node) != NUMERICOID) return false;
  if ((*static_cast<Test*>(test))(node)) return true;
  switch (function_of(node)) {
    case F_CEIL_NUMERIC:
    case F_CEILING_NUMERIC:
    case F_FLOOR_NUMERIC:
    case F_NUMERIC_NUMERIC_INT4:
    case F_ROUND_NUMERIC:
    case F_ROUND_NUMERIC_INT4:
    case F_TRUNC_NUMERIC:
    case F_TRUNC_NUMERIC_INT4: return false;
    default: return expression_tree_walker(node, tree_callback(has_digits_of), test);
  }
}

bool is_unpacked(Node* node) {
  return IsA(node, RelabelType) && exprType(node) == NUMERICOID &&
         exprType(as<Node>(as<RelabelType>(node)->arg)) == BYTEAOID;
}

bool has_scale_of_quotient(Datum number) {
  constexpr int32 digits_of_quotient = 16;
  return !numeric_is_nan(DatumGetNumeric(number)) && !numeric_is_inf(DatumGetNumeric(number)) &&
         DatumGetInt32(DirectFunctionCall1(numeric_scale, number)) >= digits_of_quotient;
}

bool has_long_fraction(Node* value) {
  Test test = [](Node* node) {
    if (IsA(node, Const))
      return !as<Const>(node)->constisnull && has_scale_of_quotient(as<Const>(node)->constvalue);
    if (IsA(node, Var) || IsA(node, Param)) return exprTypmod(node) == long_fraction_modifier;
    constexpr auto inexact = std::to_array<Oid>(
        {F_EXP_NUMERIC, F_LN_NUMERIC, F_LOG_NUMERIC_NUMERIC, F_NUMERIC_DIV, F_NUMERIC_POWER,
         F_POW_NUMERIC_NUMERIC, F_POWER_NUMERIC_NUMERIC, F_SQRT_NUMERIC});
    return std::ranges::count(inexact, function_of(node)) != 0 || is_unpacked(node);
  };
  return has_digits_of(value, static_cast<void*>(&test));
}

bool multiplies_fractions(Node* node) {
  if (function_of(node) != F_NUMERIC_MUL) return false;
  const List* factors = operands_of(node);
  return has_long_fraction(nth<Node>(factors, 0)) && has_long_fraction(nth<Node>(factors, 1));
}

bool makes_wide_fraction(Node* node) { return multiplies_fractions(node) || is_unpacked(node); }

bool has_wide_factor(Node* node) {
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

bool has_long_sample(HeapTuple statistics, int kind) {
  AttStatsSlot slot;
  if (!get_attstatsslot(&slot, statistics, kind, InvalidOid, ATTSTATSSLOT_VALUES)) return false;
  // Imported statistics may have no values.
  const bool is_long = slot.nvalues > 0 && has_scale_of_quotient(slot.values[slot.nvalues / 2]);
  free_attstatsslot(&slot);
  return is_long;
}

}  // namespace

int32 modifier_by_statistics(Oid table, const Var& column) {
  if (column.vartype != NUMERICOID || column.vartypmod != -1) return column.vartypmod;
  HeapTuple statistics = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(table),
                                         Int16GetDatum(column.varattno), BoolGetDatum(false));
  if (statistics == nullptr) return -1;
  const bool is_long = has_long_sample(statistics, STATISTIC_KIND_HISTOGRAM) ||
                       has_long_sample(statistics, STATISTIC_KIND_MCV);
  ReleaseSysCache(statistics);
  return is_long ? long_fraction_modifier : -1;
}

bool is_wide(Expr* value) {
  return type_of(value) == NUMERICOID &&
         (has_wide_fraction(value) || contains(value, has_wide_factor));
}

bool works_on_wide(Expr* expression) {
  if (IsA(expression, NullTest)) return is_wide(as<NullTest>(expression)->arg);
  for (Expr* operand : ListOf<Expr>(operands_of(as<Node>(expression)))) {
    if (is_wide(operand)) return true;
  }
  return is_wide(expression);
}

Expr* packed(Expr* value) {
  const bool has_bytes = call_postgres([&] { return is_unpacked(as<Node>(value)); });
  return has_bytes ? as<RelabelType>(value)->arg : relabelled(value, BYTEAOID);
}

Expr* to_hold(Expr* value) { return has_wide_fraction(value) ? packed(value) : value; }

Expr* held_in(Expr* column, Expr* value) {
  if (type_of(column) == BYTEAOID && type_of(value) == NUMERICOID) return unpacked(column);
  if (type_of(column) == NUMERICOID && has_wide_square(value))
    (IsA(column, Var) ? as<Var>(column)->vartypmod : as<Param>(column)->paramtypmod) =
        long_fraction_modifier;
  return column;
}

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
  Test test = makes_wide_fraction;
  return call_postgres([&] { return has_digits_of(as<Node>(value), static_cast<void*>(&test)); });
}

bool has_wide_square(Expr* value) {
  return call_postgres([&] { return has_long_fraction(as<Node>(value)); });
}

}  // namespace pg_gpu::postgres
