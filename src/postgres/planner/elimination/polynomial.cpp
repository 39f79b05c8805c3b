#include "postgres/planner/elimination/polynomial.h"

#include <cmath>

#include "postgres/common/guard.h"
#include "postgres/planner/expressions/builtins.h"

extern "C" {
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
}

namespace pg_gpu::postgres::elimination {
namespace {

using plan::Function;

constexpr int most_products = 64;

using Bound = long double;  // Which holds every bigint.

// Infinite for numerics, and 0 for a type that is not exact.
Bound greatest_of(Oid type) {
  switch (type) {
    case INT2OID: return PG_INT16_MAX;
    case INT4OID: return PG_INT32_MAX;
    case INT8OID: return PG_INT64_MAX;
    case NUMERICOID: return INFINITY;
    default: return 0;
  }
}

struct Call {
  Function function = Function::null;  // Also for anything but a built-in one.
  List* arguments = NIL;

  Expr* operator[](int index) const { return nth<Expr>(arguments, index); }
};

Call call_of(Expr* expression) {
  if (!IsA(expression, OpExpr) && !IsA(expression, FuncExpr)) return {};
  const bool is_operator = IsA(expression, OpExpr);
  const Oid id =
      is_operator ? get_opcode(as<OpExpr>(expression)->opno) : as<FuncExpr>(expression)->funcid;
  const std::optional<Builtin> builtin = called_by_postgres([&] { return find_function(id); });
  if (!builtin || builtin->zoned) return {};
  return {builtin->function,
          is_operator ? as<OpExpr>(expression)->args : as<FuncExpr>(expression)->args};
}

// With no function unless it is one of a ring's on exact numbers, or widens one.
Call arithmetic_of(Expr* expression) {
  const Call call = call_of(expression);
  const Bound greatest = greatest_of(type_of(expression));
  const bool is_ring = call.function == Function::add || call.function == Function::subtract ||
                       call.function == Function::multiply || call.function == Function::negate ||
                       call.function == Function::cast;
  for (const Expr* argument : ListOf<Expr>(call.arguments)) {
    if (greatest_of(type_of(argument)) == 0 || greatest_of(type_of(argument)) > greatest) return {};
  }
  return is_ring ? call : Call{};
}

Expr* negated(Expr* value) { return operation("*", number(-1), value); }

// The same value as a numeric, so that nothing overflows. Null if it could still raise an error.
Expr* lifted(Expr* expression) {
  check_stack_depth();
  const Call call = arithmetic_of(expression);
  if (call.function == Function::null) {
    return cannot_raise(expression) ? converted(expression, NUMERICOID) : nullptr;
  }
  Expr* left = lifted(call[0]);
  if (left == nullptr || call.function == Function::cast) return left;
  if (call.function == Function::negate) return negated(left);
  Expr* right = lifted(call[1]);
  const char* symbol = call.function == Function::add        ? "+"
                       : call.function == Function::subtract ? "-"
                                                             : "*";
  return right == nullptr ? nullptr : operation(symbol, left, right);
}

List* all_negated(const List* products) {
  List* result = NIL;
  for (List* product : ListOf<List>(products)) {
    result = lappend(result, lcons(number(-1), list_copy(product)));
  }
  return result;
}

// NIL if it has no such form.
List* multiplied_out(Expr* expression, Polynomial& polynomial) {
  check_stack_depth();
  if (bms_num_members(tables_of(expression)) <= 1) {
    Expr* leaf = lifted(expression);
    return leaf != nullptr ? lappend(NIL, lappend(NIL, leaf)) : NIL;
  }
  const Call call = arithmetic_of(expression);
  List* left = call.function != Function::null ? multiplied_out(call[0], polynomial) : NIL;
  if (left == NIL || call.function == Function::cast) return left;
  if (call.function == Function::negate) return all_negated(left);
  List* right = multiplied_out(call[1], polynomial);
  if (right == NIL || list_length(left) * list_length(right) > most_products) return NIL;
  if (call.function != Function::multiply) {
    return list_concat(left, call.function == Function::add ? right : all_negated(right));
  }
  polynomial.was_multiplied_out |= list_length(left) * list_length(right) > 1;
  List* products = NIL;
  for (const List* one : ListOf<List>(left)) {
    for (const List* other : ListOf<List>(right))
      products = lappend(products, list_concat_copy(one, other));
  }
  return products;
}

// A constant goes with the other factors of its product, if there are any.
int table_for(Expr* leaf, List* product, int first_table) {
  const Relids tables = tables_of(tables_of(leaf) != nullptr ? static_cast<void*>(leaf) : product);
  return tables != nullptr ? bms_next_member(tables, -1) : first_table;
}

List* with_part(List* parts, int table, const char* symbol, Expr* value) {
  for (TargetEntry* part : ListOf<TargetEntry>(parts)) {
    if (part->resno != table) continue;
    part->expr = operation(symbol, part->expr, value);
    return parts;
  }
  return lappend(parts, makeTargetEntry(value, static_cast<AttrNumber>(table), nullptr, false));
}

// Returns a bound on its magnitude.
Bound find_overflows(Expr* expression, List*& found) {
  check_stack_depth();
  const Bound greatest = greatest_of(type_of(expression));
  const Call call = arithmetic_of(expression);
  if (call.function == Function::null) {
    const auto* constant = as<Const>(expression);
    const bool is_small = IsA(expression, Const) && constant->consttype == INT4OID;
    return is_small ? std::abs(static_cast<Bound>(DatumGetInt32(constant->constvalue)))
                    : greatest + 1;
  }
  Bound bound = find_overflows(call[0], found);
  if (call.function == Function::cast) return bound;
  if (call.function != Function::negate) {
    const Bound other = find_overflows(call[1], found);
    bound = call.function == Function::multiply ? bound * other : bound + other;
  }
  if (!(bound > greatest)) return bound;
  found = lappend(found, expression);
  return greatest + 1;
}

}  // namespace

bool cannot_raise(Expr* expression) {
  return !any_node(expression, [](Node* node) {
    switch (nodeTag(node)) {
      case T_List:
      case T_Var:
      case T_Const:
      case T_Param:
      case T_RelabelType:
      case T_BoolExpr:
      case T_NullTest:
      case T_BooleanTest:
      case T_CaseExpr:
      case T_CaseTestExpr:
      case T_CoalesceExpr: return false;
      default: break;
    }
    const Function function = call_of(as<Expr>(node)).function;
    const Function exact = arithmetic_of(as<Expr>(node)).function;
    return !is_comparison(function) && exact != Function::cast &&
           (exact == Function::null || exprType(node) != NUMERICOID);
  });
}

std::optional<Polynomial> Polynomial::of(Expr* expression) {
  const Relids tables = tables_of(expression);
  if (tables == nullptr || greatest_of(type_of(expression)) == 0) return std::nullopt;
  Polynomial polynomial{.first_table = bms_next_member(tables, -1)};
  polynomial.products = multiplied_out(expression, polynomial);
  if (polynomial.products == NIL) return std::nullopt;
  any_node(expression, [&](Node* node) {
    if (!IsA(node, Var) && !IsA(node, Const) && !IsA(node, Param)) return false;
    int32 modifier = exprTypmod(node);
    if (getBaseTypeAndTypmod(exprType(node), &modifier) != NUMERICOID) return false;
    polynomial.has_only_integers = false;
    const auto* constant = as<Const>(node);
    polynomial.may_be_infinite |=
        IsA(node, Const)
            ? !constant->constisnull && numeric_is_inf(DatumGetNumeric(constant->constvalue))
            : modifier < 0;
    return false;
  });
  return polynomial;
}

List* Polynomial::parts_of_product(const List* product) const {
  List* own = list_copy(product);
  List* parts = NIL;
  for (Expr* leaf : ListOf<Expr>(own))
    parts = with_part(parts, table_for(leaf, own, first_table), "*", leaf);
  List* seen = list_copy(own);
  for (List* other : ListOf<List>(products)) {
    for (Expr* leaf : ListOf<Expr>(other)) {
      if (list_member(seen, leaf) || (IsA(leaf, Const) && !as<Const>(leaf)->constisnull)) continue;
      seen = lappend(seen, leaf);
      parts = with_part(parts, table_for(leaf, other, first_table), "*",
                        when(is_not_null(leaf), number(1)));
    }
  }
  return parts;
}

List* Polynomial::parts_of_sum() const {
  List* parts = NIL;
  for (List* product : ListOf<List>(products)) {
    if (bms_num_members(tables_of(product)) > 1) return NIL;
    Expr* value = nullptr;
    for (Expr* leaf : ListOf<Expr>(product)) value = operation("*", value, leaf);
    parts = with_part(parts, table_for(value, product, first_table), "+", value);
  }
  return parts;
}

List* possible_overflows(Expr* expression) {
  List* found = NIL;
  find_overflows(expression, found);
  return found;
}

}  // namespace pg_gpu::postgres::elimination
