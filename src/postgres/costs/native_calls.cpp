// PostgreSQL charges the same for nearly every function. Their times follow their types.

#include "postgres/costs/native_calls.h"

#include <algorithm>
#include <cmath>

#include "postgres/types/collation.h"
#include "postgres/types/pgvector.h"

extern "C" {
#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "utils/fmgroids.h"
}

namespace pg_gpu::postgres {
namespace {

using enum cost::Term;

bool is_text(Oid type) { return type == TEXTOID || type == BPCHAROID || type == VARCHAROID; }

Oid first_type(const List* arguments) {
  if (arguments == NIL) return InvalidOid;
  auto* first = nth<Node>(arguments, 0);
  return exprType(IsA(first, TargetEntry) ? as<Node>(as<TargetEntry>(first)->expr) : first);
}

cost::Term term_of_operator(const OpExpr& call) {
  const Oid type = first_type(call.args);
  const bool tests = call.opresulttype == BOOLOID;
  if (type == NUMERICOID) return tests ? native_numeric_comparisons : native_numeric_operations;
  if (type == JSONBOID) return native_json_operations;
  if (!is_text(type)) return native_operations;
  const bool is_equality = call.opno == TextEqualOperator || call.opno == BpcharEqualOperator;
  return is_equality ? native_text_comparisons : native_text_operations;
}

cost::Term term_of_function(const FuncExpr& call) {
  const Oid type = first_type(call.args);
  if (type == JSONBOID) return native_json_operations;
  if (call.funcformat != COERCE_IMPLICIT_CAST && call.funcformat != COERCE_EXPLICIT_CAST) {
    return native_function_calls;
  }
  return type == NUMERICOID || call.funcresulttype == NUMERICOID ? native_numeric_operations
                                                                 : native_operations;
}

// Finding a pattern's groups takes PostgreSQL as long as so many mere matches.
constexpr double matches_for_groups = 8;

bool finds_groups(Oid function) {
  return function == F_REGEXP_REPLACE_TEXT_TEXT_TEXT ||
         function == F_REGEXP_REPLACE_TEXT_TEXT_TEXT_TEXT || function == F_REGEXP_MATCH_TEXT_TEXT ||
         function == F_REGEXP_SUBSTR_TEXT_TEXT || function == F_SUBSTRING_TEXT_TEXT;
}

cost::Term term_of_transition(const List* arguments) {
  return first_type(arguments) == NUMERICOID ? native_numeric_transitions : native_transitions;
}

}  // namespace

void add_native_call(cost::Work& work, Node* node, double times) {
  if (const std::optional<VectorDistance> distance = as_vector_distance(node)) {
    const std::uint32_t dimensions = distance->estimated_dimensions();
    work[native_vector_elements] += times * dimensions;
    if (is_toasted_vector(dimensions)) work[native_detoasted_vectors] += times;
  }
  switch (nodeTag(node)) {
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr: work[term_of_operator(*as<OpExpr>(node))] += times; break;
    case T_FuncExpr:
      work[term_of_function(*as<FuncExpr>(node))] += times;
      if (finds_groups(as<FuncExpr>(node)->funcid))
        work[native_text_operations] += matches_for_groups * times;
      break;
    case T_CoerceViaIO: work[native_function_calls] += times; break;
    case T_Aggref: work[term_of_transition(as<Aggref>(node)->args)] += times; break;
    case T_WindowFunc:
      work[native_window_values] += times;
      work[term_of_transition(as<WindowFunc>(node)->args)] += times;
      break;
    case T_ScalarArrayOpExpr: {
      // A long list is hashed.
      constexpr double items_tried = 3;
      const Oid type = first_type(as<ScalarArrayOpExpr>(node)->args);
      work[is_text(type) ? native_text_comparisons : native_operations] += items_tried * times;
      break;
    }
    default: break;
  }
}

void add_native_aggregate(cost::Work& work, Aggref& call, double rows, double groups) {
  any_node(&call, [&](Node* node) {
    add_native_call(work, node, std::max(rows - groups, 0.0));
    return false;
  });
  if (call.aggdistinct == NIL && call.aggorder == NIL) return;
#if PG_VERSION_NUM >= 160000
  if (call.aggpresorted) return;
#endif
  auto* value = as<Node>(nth<TargetEntry>(call.args, 0)->expr);
  work[native_sorted_rows] += rows;
  add_native_comparisons(work, exprType(value), exprCollation(value),
                         rows * std::log2(rows / std::max(groups, 1.0) + 1));
}

void add_native_comparisons(cost::Work& work, Oid type, Oid collation, double times) {
  work[native_key_comparisons] += times;
  if (type == NUMERICOID) work[native_numeric_comparisons] += times;
  if (!OidIsValid(collation)) return;
  work[orders_bytewise(collation) ? native_text_comparisons : native_collated_comparisons] += times;
}

}  // namespace pg_gpu::postgres
