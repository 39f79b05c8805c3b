#pragma once

// The functions that return a set, and that the backend expands for a device.

#include "postgres/common/postgres.h"

extern "C" {
#include "access/tupdesc.h"
#include "nodes/primnodes.h"
}

namespace pg_gpu::postgres {

inline constexpr const char* unfit_set =
    "only a native plan expands this set; a device takes one call at a time of unnest, "
    "generate_series or a built-in function that splits JSON or a text, in FROM or before any "
    "grouping or sort";

inline bool returns_set(const Node* node) {
  return (IsA(node, FuncExpr) && reinterpret_cast<const FuncExpr*>(node)->funcretset) ||
         (IsA(node, OpExpr) && reinterpret_cast<const OpExpr*>(node)->opretset);
}

// Null unless the node calls one of them, and a device can hold its rows. Raises errors.
TupleDesc columns_of_set(Node* call);

}  // namespace pg_gpu::postgres
