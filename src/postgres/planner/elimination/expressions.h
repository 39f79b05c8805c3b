#pragma once

// Expression trees, as the parser would make them. Like all of this folder, these raise
// PostgreSQL's errors and keep to its memory.

#include "postgres/common/nodes.h"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace pg_gpu::postgres::elimination {

inline Oid type_of(const Expr* value) { return exprType(reinterpret_cast<const Node*>(value)); }
// By their numbers in the query's range table.
Relids tables_of(void* expression);

Expr* converted(Expr* value, Oid type);
Expr* number(int value);  // A numeric.
Expr* float_number(double value);
Expr* magnitude_of(Expr* float8_value);
// A null operand is the neutral one. If one operand is a float8, the other becomes so too.
Expr* operation(const char* symbol, Expr* left, Expr* right);
Expr* is_not_null(Expr* value);
// With no `otherwise`, NULL.
Expr* when(Expr* condition, Expr* result, Expr* otherwise = nullptr);
Expr* or_else(Expr* value, Expr* substitute);
Expr* unless_nan(Expr* numeric);
Expr* extreme(MinMaxOp which, List* numerics);
// With no argument, count(*).
Aggref* aggregate(Oid function, Expr* argument);
Aggref* sum_of(Expr* numeric_or_float);

}  // namespace pg_gpu::postgres::elimination
