#pragma once

// The functions that return a set, and that the backend expands for a device.

#include "postgres/common/nodes.h"

extern "C" {
#include "access/tupdesc.h"
#include "nodes/parsenodes.h"
}

namespace pg_gpu::postgres {

inline constexpr const char* unfit_set =
    "only a native plan expands this set; a device takes unnest, generate_series and the built-in "
    "functions that split JSON or a text, in FROM or before any grouping or sort";

inline bool returns_set(const Node* node) {
  return (IsA(node, FuncExpr) && reinterpret_cast<const FuncExpr*>(node)->funcretset) ||
         (IsA(node, OpExpr) && reinterpret_cast<const OpExpr*>(node)->opretset);
}

// A call is an expression, or a RangeTblFunction.
inline Node* expression_of(Node* call) {
  return IsA(call, RangeTblFunction) ? as<RangeTblFunction>(call)->funcexpr : call;
}

// Whether the query lists the columns of its records, as for jsonb_to_recordset.
inline bool has_listed_columns(Node* call) {
  return IsA(call, RangeTblFunction) && as<RangeTblFunction>(call)->funccolnames != NIL;
}

// Null unless the node calls one of them, and a device can hold its rows. Raises errors.
TupleDesc columns_of_set(Node* call);

}  // namespace pg_gpu::postgres
