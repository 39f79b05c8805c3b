#pragma once

// The functions that return a set, and that the backend expands for a device.

#include "postgres/common/nodes.h"

extern "C" {
#include "access/tupdesc.h"
#include "nodes/parsenodes.h"
}

namespace pg_gpu::postgres {

inline bool returns_set(const Node* node) {
  return (IsA(node, FuncExpr) && reinterpret_cast<const FuncExpr*>(node)->funcretset) ||
         (IsA(node, OpExpr) && reinterpret_cast<const OpExpr*>(node)->opretset);
}

// A call is an expression, a RangeTblFunction, or the TableFunc of a JSON_TABLE.
inline Node* expression_of(Node* call) {
  return IsA(call, RangeTblFunction) ? as<RangeTblFunction>(call)->funcexpr : call;
}

// Whether the query lists the columns of its records, as for jsonb_to_recordset.
inline bool has_listed_columns(Node* call) {
  return IsA(call, RangeTblFunction) && as<RangeTblFunction>(call)->funccolnames != NIL;
}

// The rest raises errors.

// Null unless the node calls one of them, and a device can hold its rows.
TupleDesc columns_of_set(Node* call);
// Why `columns_of_set` is null.
const char* objection_to_set(Node* call);

// These need a call that has `columns_of_set`. The second changes it.
List* arguments_of(Node* call);
void set_arguments(Node* call, List* arguments);

// Null unless the calls are one function in FROM that returns a plain value, and no set or row.
Expr* single_value_of(const List* calls);

}  // namespace pg_gpu::postgres
