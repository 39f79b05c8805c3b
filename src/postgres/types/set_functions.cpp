#include "postgres/types/set_functions.h"

#include <algorithm>
#include <array>
#include <string_view>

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
TupleDesc listed_columns(const RangeTblFunction& call) {
  TupleDesc columns = BuildDescFromLists(call.funccolnames, call.funccoltypes, call.funccoltypmods,
                                         call.funccolcollations);
  for (int i = 0; i < columns->natts; ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(columns, i);
    if (column.atttypid >= FirstNormalObjectId ||
        !called_by_postgres([&] { return device_type(column.atttypid, column.atttypmod); })) {
      return nullptr;
    }
  }
  return BlessTupleDesc(columns);
}

}  // namespace

TupleDesc columns_of_set(Node* call) {
  auto* function = as<FuncExpr>(expression_of(call));
  if (!IsA(function, FuncExpr) || is_users_function(function->funcid)) return nullptr;
  const std::string_view name = get_func_name(function->funcid);
  if (has_listed_columns(call)) {
    const bool is_known = std::ranges::count(making_records, name) != 0;
    return is_known ? listed_columns(*as<RangeTblFunction>(call)) : nullptr;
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
  return columns;
}

}  // namespace pg_gpu::postgres
