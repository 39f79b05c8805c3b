#include "postgres/types/set_functions.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/types/datum.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "funcapi.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

// None sends a notice, or runs a user's code.
constexpr auto harmless = std::to_array<std::string_view>(
    {"generate_series", "generate_subscripts", "json_array_elements", "json_array_elements_text",
     "json_each", "json_each_text", "json_object_keys", "jsonb_array_elements",
     "jsonb_array_elements_text", "jsonb_each", "jsonb_each_text", "jsonb_object_keys",
     "jsonb_path_query", "regexp_matches", "regexp_split_to_table", "string_to_table", "unnest"});

constexpr auto making_records = std::to_array<std::string_view>(
    {"json_to_record", "json_to_recordset", "jsonb_to_record", "jsonb_to_recordset"});

// Making a value of a user's type may run the checks of a domain.
TupleDesc listed_columns(List* names, List* types, List* modifiers, List* collations) {
  TupleDesc columns = BuildDescFromLists(names, types, modifiers, collations);
  for (int i = 0; i < columns->natts; ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(columns, i);
    if (column.atttypid >= FirstNormalObjectId ||
        !called_by_postgres([&] { return device_type(column.atttypid, column.atttypmod); })) {
      return nullptr;
    }
  }
  return BlessTupleDesc(columns);
}

#if PG_VERSION_NUM >= 170000
bool is_json_table(const TableFunc& table) { return table.functype == TFT_JSON_TABLE; }

TupleDesc columns_of_table(const TableFunc& table) {
  const auto is_constant = [](const JsonBehavior* behavior) {
    return behavior == nullptr || behavior->expr == nullptr || IsA(behavior->expr, Const);
  };
  if (!is_json_table(table)) return nullptr;
  for (const JsonExpr* column : ListOf<JsonExpr>(table.colvalexprs)) {
    if (column == nullptr) continue;  // FOR ORDINALITY.
    if (!IsA(column, JsonExpr) || !is_constant(column->on_empty) || !is_constant(column->on_error))
      return nullptr;
  }
  return listed_columns(table.colnames, table.coltypes, table.coltypmods, table.colcollations);
}

// The document, and then the values of PASSING.
List* arguments_of_table(const TableFunc& table) {
  return lcons(as<JsonExpr>(table.docexpr)->formatted_expr, list_copy(table.passingvalexprs));
}

// Each column has its own copy of those values.
void set_table_arguments(TableFunc& table, List* arguments) {
  auto* document = as<JsonExpr>(table.docexpr);
  document->formatted_expr = nth<Node>(arguments, 0);
  document->passing_values = table.passingvalexprs = list_copy_tail(arguments, 1);
  for (JsonExpr* column : ListOf<JsonExpr>(table.colvalexprs)) {
    if (column != nullptr && column->passing_values != NIL)
      column->passing_values = table.passingvalexprs;
  }
}
#else
bool is_json_table(const TableFunc& /*table*/) { return false; }
TupleDesc columns_of_table(const TableFunc& /*table*/) { return nullptr; }
List* arguments_of_table(const TableFunc& /*table*/) { return NIL; }
void set_table_arguments(TableFunc& /*table*/, List* /*arguments*/) {}
#endif

}  // namespace

TupleDesc columns_of_set(Node* call) {
  if (IsA(call, TableFunc)) return columns_of_table(*as<TableFunc>(call));
  auto* function = as<FuncExpr>(expression_of(call));
  if (!IsA(function, FuncExpr) || is_users_function(function->funcid)) return nullptr;
  const std::string_view name = get_func_name(function->funcid);
  if (has_listed_columns(call)) {
    if (std::ranges::count(making_records, name) == 0) return nullptr;
    const auto& listed = *as<RangeTblFunction>(call);
    return listed_columns(listed.funccolnames, listed.funccoltypes, listed.funccoltypmods,
                          listed.funccolcollations);
  }
  if (!function->funcretset || std::ranges::count(harmless, name) == 0) return nullptr;
  Oid type = InvalidOid;
  TupleDesc columns = nullptr;
  const TypeFuncClass kind = get_expr_result_type(as<Node>(function), &type, &columns);
  if (kind == TYPEFUNC_COMPOSITE && type == RECORDOID) return columns;
  if (kind != TYPEFUNC_SCALAR || !called_by_postgres([&] { return device_type(type, -1); }))
    return nullptr;
  columns = CreateTemplateTupleDesc(1);
  TupleDescInitEntry(columns, 1, nullptr, type, -1, 0);
  TupleDescInitEntryCollation(columns, 1, function->funccollid);
  return finished(columns);
}

const char* objection_to_set(Node* call) {
  if (IsA(call, TableFunc)) {
    return is_json_table(*as<TableFunc>(call))
               ? "a column of JSON_TABLE has a user's type, or a DEFAULT that is no constant; use "
                 "built-in types, and cast or COALESCE afterwards"
               : "only a native plan expands XMLTABLE";
  }
  const auto* function = as<FuncExpr>(expression_of(call));
  if (!IsA(function, FuncExpr)) return "only a native plan expands a row or an operator's set";
  const char* name = get_func_name(function->funcid);
  if (has_listed_columns(call) && std::ranges::count(making_records, name) != 0)
    return psprintf("a column of %s has a user's type; use built-in types, and cast afterwards",
                    name);
  return psprintf(
      "only a native plan expands this call of %s; a device takes unnest of scalars, "
      "generate_series, and the built-in functions that split JSON or a text",
      name);
}

List* arguments_of(Node* call) {
  return IsA(call, TableFunc) ? arguments_of_table(*as<TableFunc>(call))
                              : as<FuncExpr>(expression_of(call))->args;
}

void set_arguments(Node* call, List* arguments) {
  if (IsA(call, TableFunc)) return set_table_arguments(*as<TableFunc>(call), arguments);
  as<FuncExpr>(expression_of(call))->args = arguments;
}

Expr* single_value_of(const List* calls) {
  if (list_length(calls) != 1 || !IsA(linitial(calls), RangeTblFunction)) return nullptr;
  Node* value = expression_of(nth<Node>(calls, 0));
  return returns_set(value) || type_is_rowtype(exprType(value)) ? nullptr : as<Expr>(value);
}

}  // namespace pg_gpu::postgres
