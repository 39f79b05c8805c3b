#pragma once

// Guesses, from an expression's form and its columns, that its numerics will pass a device's 37
// digits. A wrong guess costs only time. These throw PostgresError.

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace pg_gpu::postgres {

// The type modifier for a scan's column, which tells the rest if the table has quotients there.
// This one raises errors.
int32 modifier_by_statistics(Oid table, const Var& column);

// It is a numeric with a factor of about 2^64, as where two hashes make one number, or with a wide
// fraction.
bool is_wide(Expr* value);
// It is wide, or a function of a wide value. The backend computes all of such an expression.
bool works_on_wide(Expr* expression);
// A numeric as a bytea, of which a device holds any length, and back.
Expr* packed(Expr* value);
Expr* unpacked(Expr* bytes);
// What an operator's column must hold for a value: that itself, or its bytes if its fraction is
// wide. And the value again, from a new Var or Param for that column, or for a total of it.
Expr* to_hold(Expr* value);
Expr* held_in(Expr* column, Expr* value);
// A power of ten that makes a product wide.
Expr* wide_factor();

// NULL if the numeric is NaN.
Expr* unless_nan(Expr* value);

// It is a quotient, a root or the like that nothing has rounded, and so has 16 digits or more.
bool has_wide_square(Expr* value);
// It is a product of such values, or is `unpacked`, and so has too many digits after the point
// alone.
bool has_wide_fraction(Expr* value);

}  // namespace pg_gpu::postgres
