#pragma once

// A device has only columns, so a whole row, as in to_json(orders), becomes a row constructor that
// the backend computes from them. All of it throws PostgresError.

#include "postgres/common/postgres.h"

extern "C" {
#include "access/tupdesc.h"
#include "nodes/parsenodes.h"
}

namespace pg_gpu::postgres {

inline constexpr const char* whole_row_refusal =
    "it uses a whole row whose columns are not known there; name the columns instead";

// Both take the entry that `row` refers to, and return null unless it is a whole row of their kind.
Expr* row_of_table(const RangeTblEntry& entry, const Var& row);
Expr* row_of_subquery(const RangeTblEntry& entry, const Var& row, const List* outputs);

// Of a function's result.
Expr* record_of(TupleDesc columns, List* fields);

}  // namespace pg_gpu::postgres
