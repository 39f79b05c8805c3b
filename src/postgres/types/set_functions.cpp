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

}  // namespace

TupleDesc columns_of_set(Node* call) {
  const auto* function = as<FuncExpr>(call);
  if (!IsA(call, FuncExpr) || !function->funcretset || is_users_function(function->funcid) ||
      std::ranges::count(harmless, get_func_name(function->funcid)) == 0) {
    return nullptr;
  }
  Oid type = InvalidOid;
  TupleDesc columns = nullptr;
  const TypeFuncClass kind = get_expr_result_type(call, &type, &columns);
  if (kind == TYPEFUNC_COMPOSITE && type == RECORDOID) return columns;
  if (kind != TYPEFUNC_SCALAR || !called_by_postgres([&] { return device_type(type, -1); }))
    return nullptr;
  columns = CreateTemplateTupleDesc(1);
  TupleDescInitEntry(columns, 1, nullptr, type, -1, 0);
  TupleDescInitEntryCollation(columns, 1, function->funccollid);
  return columns;
}

}  // namespace pg_gpu::postgres
