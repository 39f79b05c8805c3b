#include "postgres/planner/expressions/formulas.h"

#include "postgres/common/trees.h"

extern "C" {
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

Expr* boolean_expression(BoolExprType kind, std::initializer_list<void*> arguments) {
  List* list = list_with(arguments);
  return call_postgres([&] { return makeBoolExpr(kind, list, -1); });
}

Oid cast_function(Oid from, Oid to) {
  const bool exact = to == NUMERICOID;
  switch (from) {
    case INT2OID: return exact ? F_NUMERIC_INT2 : F_FLOAT8_INT2;
    case INT4OID: return exact ? F_NUMERIC_INT4 : F_FLOAT8_INT4;
    case INT8OID: return exact ? F_NUMERIC_INT8 : F_FLOAT8_INT8;
    case FLOAT4OID: return F_FLOAT8_FLOAT4;
    default: return InvalidOid;
  }
}

}  // namespace

Expr* integer_constant(std::int32_t value) {
  return call_postgres([&] {
    return as<Expr>(
        makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false, true));
  });
}

Expr* bigint_constant(std::int64_t value) {
  return call_postgres([&] {
    return as<Expr>(
        makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false, true));
  });
}

Expr* text_constant(const char* text) {
  return call_postgres([&] {
    return as<Expr>(
        makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(text), false, false));
  });
}

Expr* true_constant() {
  return call_postgres([] { return as<Expr>(makeBoolConst(true, false)); });
}

Expr* null_like(const Expr* value) {
  return call_postgres([&] {
    const auto* node = reinterpret_cast<const Node*>(value);
    return as<Expr>(makeNullConst(exprType(node), exprTypmod(node), exprCollation(node)));
  });
}

Expr* function_call(Oid function, std::initializer_list<void*> arguments) {
  List* list = list_with(arguments);
  return call_postgres([&] {
    return as<Expr>(makeFuncExpr(function, get_func_rettype(function), list, InvalidOid, InvalidOid,
                                 COERCE_EXPLICIT_CALL));
  });
}

Expr* as_instant(Expr* moment) {
  const Oid type = call_postgres([&] { return getBaseType(type_of(moment)); });
  if (type == TIMESTAMPTZOID) return moment;
  return function_call(type == DATEOID ? F_TIMESTAMPTZ_DATE : F_TIMESTAMPTZ_TIMESTAMP, {moment});
}

Expr* count_exceeds(Expr* count, std::int32_t limit) {
  return function_call(F_INT84GT, {count, integer_constant(limit)});
}

Expr* is_not_null(Expr* value) {
  NullTest* test = call_postgres([] { return makeNode(NullTest); });
  test->arg = value;
  test->nulltesttype = IS_NOT_NULL;
  test->location = -1;
  return as<Expr>(test);
}

Expr* both(Expr* first, Expr* second) {
  if (first == nullptr || second == nullptr) return first == nullptr ? second : first;
  return boolean_expression(AND_EXPR, {first, second});
}

Expr* either(Expr* first, Expr* second) {
  if (first == nullptr || second == nullptr) return first == nullptr ? second : first;
  return boolean_expression(OR_EXPR, {first, second});
}

Expr* negation(Expr* condition) { return boolean_expression(NOT_EXPR, {condition}); }

Expr* when(Expr* condition, Expr* then, Expr* otherwise) {
  CaseWhen* arm = call_postgres([] { return makeNode(CaseWhen); });
  arm->expr = condition;
  arm->result = then;
  CaseExpr* choice = call_postgres([] { return makeNode(CaseExpr); });
  choice->casetype = type_of(then);
  choice->casecollid = collation_of(then);
  choice->args = list_with({arm});
  choice->defresult = otherwise != nullptr ? otherwise : null_like(then);
  return as<Expr>(choice);
}

Expr* array_of_all(Expr* value, Oid type) {
  return call_postgres([&] {
    Aggref* call = makeNode(Aggref);
    const bool is_array = OidIsValid(get_element_type(type_of(value))) && type_of(value) == type;
    call->aggfnoid = is_array ? F_ARRAY_AGG_ANYARRAY : F_ARRAY_AGG_ANYNONARRAY;
    call->aggtype = type;
    call->aggcollid = call->inputcollid = collation_of(value);
    call->aggargtypes = lappend_oid(NIL, type_of(value));
    call->args = lappend(NIL, makeTargetEntry(value, 1, nullptr, false));
    call->aggkind = AGGKIND_NORMAL;
    return as<Expr>(call);
  });
}

Expr* empty_array_like(const Expr* array) {
  return call_postgres([&] {
    const ArrayType* empty = construct_empty_array(get_element_type(type_of(array)));
    return as<Expr>(makeConst(type_of(array), -1, collation_of(array), -1, PointerGetDatum(empty),
                              false, false));
  });
}

Expr* relabelled(Expr* value, Oid type) {
  return call_postgres(
      [&] { return as<Expr>(makeRelabelType(value, type, -1, InvalidOid, COERCE_IMPLICIT_CAST)); });
}

Expr* of_any_length(Expr* value) {
  auto* call = as<FuncExpr>(
      function_call(F_BPCHAR_BPCHAR_INT4_BOOL, {value, integer_constant(-1), true_constant()}));
  call->funccollid = collation_of(value);
  return &call->xpr;
}

// PostgreSQL itself never relabels in this form.
Expr* only_for_device(Expr* value) {
  return call_postgres([&] {
    return as<Expr>(makeRelabelType(value, type_of(value), -1, InvalidOid, COERCE_SQL_SYNTAX));
  });
}

bool is_only_for_device(Node* node) {
  return IsA(node, RelabelType) && as<RelabelType>(node)->relabelformat == COERCE_SQL_SYNTAX;
}

// With this many digits first, the root cannot come so near a half that rounding twice would
// differ.
Expr* root_at_own_scale(Expr* variance) {
  Expr* own = function_call(F_SCALE, {variance});
  Expr* scale = when(is_not_null(own), own, integer_constant(0));  // NaN has none.
  Expr* twice = function_call(F_INT4PL, {scale, scale});
  Expr* fine_scale = function_call(F_INT4PL, {twice, integer_constant(60)});
  Expr* root =
      function_call(F_SQRT_NUMERIC, {function_call(F_ROUND_NUMERIC_INT4, {variance, fine_scale})});
  return function_call(F_ROUND_NUMERIC_INT4, {root, scale});
}

Expr* radicand_of(const FuncExpr& call) {
  const Node* inner = reinterpret_cast<const Node*>(&call);
  for (const Oid function : {F_ROUND_NUMERIC_INT4, F_SQRT_NUMERIC, F_ROUND_NUMERIC_INT4}) {
    const auto* step = reinterpret_cast<const FuncExpr*>(inner);
    if (!IsA(inner, FuncExpr) || step->funcid != function) return nullptr;
    inner = static_cast<const Node*>(linitial(step->args));
  }
  auto* variance = as<Expr>(const_cast<Node*>(inner));
  Expr* root = root_at_own_scale(variance);
  return call_postgres([&] { return equal(root, &call); }) ? variance : nullptr;
}

Number::Number(Expr* value, Oid type) : value_(value), type_(type) {
  const Oid cast = cast_function(call_postgres([&] { return getBaseType(type_of(value)); }), type);
  if (OidIsValid(cast)) value_ = function_call(cast, {value});
}

Number Number::like(std::int32_t value) const { return {integer_constant(value), type_}; }

Expr* Number::apply(Oid to_numerics, Oid to_floats, Number other) const {
  return function_call(type_ == NUMERICOID ? to_numerics : to_floats, {value_, other.value_});
}

Number Number::operator+(Number other) const {
  return {apply(F_NUMERIC_ADD, F_FLOAT8PL, other), type_};
}
Number Number::operator-(Number other) const {
  return {apply(F_NUMERIC_SUB, F_FLOAT8MI, other), type_};
}
Number Number::operator*(Number other) const {
  return {apply(F_NUMERIC_MUL, F_FLOAT8MUL, other), type_};
}
Number Number::operator/(Number other) const {
  return {apply(F_NUMERIC_DIV, F_FLOAT8DIV, other), type_};
}
Expr* Number::exceeds(std::int32_t limit) const {
  return apply(F_NUMERIC_GT, F_FLOAT8GT, like(limit));
}
Expr* Number::equals(Number other) const { return apply(F_NUMERIC_EQ, F_FLOAT8EQ, other); }
Number Number::only_if(Expr* condition) const { return {when(condition, value_), type_}; }

Number Number::unless(Expr* condition, Number instead) const {
  return {when(condition, instead.value_, value_), type_};
}

}  // namespace pg_gpu::postgres
