#pragma once

// Writes PostgreSQL's expressions, for what the planner makes of simpler parts. The device or the
// backend then computes them like any that a user wrote. All of it throws PostgresError.

#include <cstdint>
#include <initializer_list>

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace pg_gpu::postgres {

Expr* integer_constant(std::int32_t value);
Expr* bigint_constant(std::int64_t value);
Expr* text_constant(const char* text);
Expr* true_constant();
Expr* null_like(const Expr* value);
Expr* function_call(Oid function, std::initializer_list<void*> arguments);
// A date or a timestamp of either kind, as a timestamptz.
Expr* as_instant(Expr* moment);
// Of a bigint.
Expr* count_exceeds(Expr* count, std::int32_t limit);
Expr* is_not_null(Expr* value);
// Either may be null, for no condition.
Expr* both(Expr* first, Expr* second);
Expr* either(Expr* first, Expr* second);
Expr* negation(Expr* condition);
// NULL if there is no `otherwise`.
Expr* when(Expr* condition, Expr* then, Expr* otherwise = nullptr);
// The aggregate call that makes an array of this type, as ARRAY(SELECT value) does of some rows.
Expr* array_of_all(Expr* value, Oid type);
Expr* empty_array_like(const Expr* array);
// Another type that has the same representation.
Expr* relabelled(Expr* value, Oid type);
// A char(n) as a bpchar with no length, which keeps its blanks.
Expr* of_any_length(Expr* value);
// Marks a formula that may raise an error where PostgreSQL's own code does not. The select list
// must not compute it, since it is then too late to fall back.
Expr* only_for_device(Expr* value);
bool is_only_for_device(Node* node);

// The square root of a numeric, at its own scale, as PostgreSQL's standard deviations have it.
Expr* root_at_own_scale(Expr* variance);
// The argument of such a root, or null for any other call.
Expr* radicand_of(const FuncExpr& call);

// A numeric or a float8.
class Number {
 public:
  // From any integer or float.
  Number(Expr* value, Oid type);

  Expr* expression() const { return value_; }
  Number like(std::int32_t value) const;

  Number operator+(Number other) const;
  Number operator-(Number other) const;
  Number operator*(Number other) const;
  Number operator/(Number other) const;
  Expr* exceeds(std::int32_t limit) const;
  Expr* equals(Number other) const;
  Number only_if(Expr* condition) const;
  Number unless(Expr* condition, Number instead) const;

 private:
  Expr* apply(Oid to_numerics, Oid to_floats, Number other) const;

  Expr* value_;
  Oid type_;
};

}  // namespace pg_gpu::postgres
