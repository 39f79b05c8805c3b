#include "postgres/planner/expressions/speculation.h"

#include <algorithm>
#include <string_view>

#include "postgres/common/nodes.h"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/clauses.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

#if PG_VERSION_NUM < 180000
#define F_REVERSE_TEXT F_REVERSE
#endif

namespace pg_gpu::postgres {
namespace {

// clang-format off
constexpr std::initializer_list<Oid> plain_functions{
    F_JSONB_OBJECT_FIELD, F_JSONB_OBJECT_FIELD_TEXT, F_JSONB_ARRAY_ELEMENT,
    F_JSONB_ARRAY_ELEMENT_TEXT, F_JSONB_EXTRACT_PATH, F_JSONB_EXTRACT_PATH_TEXT, F_JSONB_EXISTS,
    F_JSONB_EXISTS_ANY, F_JSONB_EXISTS_ALL, F_JSONB_CONTAINS, F_JSONB_CONTAINED, F_JSONB_TYPEOF,
    F_JSONB_ARRAY_LENGTH, F_JSONB_EQ, F_JSONB_NE, F_BOOL_JSONB, F_INT2_JSONB, F_INT4_JSONB,
    F_INT8_JSONB, F_FLOAT4_JSONB, F_FLOAT8_JSONB, F_NUMERIC_JSONB,
    F_JSON_OBJECT_FIELD, F_JSON_OBJECT_FIELD_TEXT, F_JSON_ARRAY_ELEMENT, F_JSON_ARRAY_ELEMENT_TEXT,
    F_JSON_EXTRACT_PATH, F_JSON_EXTRACT_PATH_TEXT, F_JSON_TYPEOF, F_JSON_ARRAY_LENGTH,

    F_LOWER_TEXT, F_UPPER_TEXT, F_INITCAP, F_BTRIM_TEXT, F_BTRIM_TEXT_TEXT, F_LTRIM_TEXT,
    F_LTRIM_TEXT_TEXT, F_RTRIM_TEXT, F_RTRIM_TEXT_TEXT, F_SPLIT_PART, F_REPLACE, F_TRANSLATE,
    F_REVERSE_TEXT, F_MD5_TEXT, F_TEXTCAT, F_STRPOS, F_POSITION_TEXT_TEXT, F_STARTS_WITH,
    F_TEXT_BPCHAR, F_SUBSTRING_TEXT_INT4, F_SUBSTRING_TEXT_INT4_INT4, F_SUBSTR_TEXT_INT4,
    F_SUBSTR_TEXT_INT4_INT4, F_LEFT, F_RIGHT,
    F_TEXTICLIKE, F_TEXTICNLIKE, F_BPCHARICLIKE, F_BPCHARICNLIKE,

    // For casts of texts.
    F_TEXTOUT, F_VARCHAROUT, F_BOOLIN, F_INT2IN, F_INT4IN, F_INT8IN, F_FLOAT4IN, F_FLOAT8IN,
    F_NUMERIC_IN, F_UUID_IN, F_JSONB_IN};

constexpr std::initializer_list<Oid> pure_matching_functions{
    F_TEXTREGEXEQ, F_TEXTREGEXNE, F_TEXTICREGEXEQ, F_TEXTICREGEXNE, F_BPCHARREGEXEQ,
    F_BPCHARREGEXNE, F_BPCHARICREGEXEQ, F_BPCHARICREGEXNE, F_SUBSTRING_TEXT_TEXT,
    F_REGEXP_REPLACE_TEXT_TEXT_TEXT, F_REGEXP_REPLACE_TEXT_TEXT_TEXT_TEXT, F_REGEXP_LIKE_TEXT_TEXT,
    F_REGEXP_LIKE_TEXT_TEXT_TEXT, F_REGEXP_COUNT_TEXT_TEXT, F_REGEXP_SUBSTR_TEXT_TEXT};

// No derived column has these, but they are as harmless.
constexpr std::initializer_list<Oid> enum_to_text{F_ENUM_OUT, F_TEXTIN};
// clang-format on

bool is_among(std::initializer_list<Oid> functions, Oid function) {
  return std::ranges::find(functions, function) != functions.end();
}

bool may_do_more_than_return(Node* node) {
  // These call functions that they do not name.
#if PG_VERSION_NUM >= 170000
  if (IsA(node, JsonExpr)) return true;
#endif
#if PG_VERSION_NUM >= 160000
  if (IsA(node, JsonConstructorExpr)) return true;
#endif
  if (IsA(node, MinMaxExpr)) return true;
  if (IsA(node, SubscriptingRef)) return as<SubscriptingRef>(node)->refcontainertype != JSONBOID;
  const auto is_unknown = [](Oid function, void* /*context*/) {
    return !is_pure_function(function) && !is_among(enum_to_text, function) &&
           !get_func_leakproof(function);
  };
  return check_functions_in_node(node, is_unknown, nullptr);
}

}  // namespace

bool is_pure_function(Oid function) {
  return is_among(plain_functions, function) || is_among(pure_matching_functions, function);
}

bool matches_regular_expression(Node* expression) {
  const auto matches = [](Oid function, void* /*context*/) {
    if (is_users_function(function)) return false;
    const std::string_view name = get_func_name(function);
    return is_among(pure_matching_functions, function) || name.starts_with("regexp_") ||
           name.starts_with("jsonb_path_");
  };
  return any_node(expression,
                  [&](Node* node) { return check_functions_in_node(node, matches, nullptr); });
}

bool may_speculate(Node* expression, Exposure exposure) {
  if (exposure == Exposure::protected_rows && contain_leaked_vars(expression)) return false;
  return !any_node(expression, may_do_more_than_return) &&
         (exposure == Exposure::all_rows || !matches_regular_expression(expression));
}

}  // namespace pg_gpu::postgres
