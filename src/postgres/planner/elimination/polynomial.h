#pragma once

// An aggregate's argument as a sum of products of expressions of one table each. These are computed
// for rows that join nothing too, so they are ones that cannot raise an error.

#include <optional>

#include "postgres/planner/elimination/expressions.h"

namespace pg_gpu::postgres::elimination {

bool cannot_raise(Expr* expression);

struct Polynomial {
  // Nothing unless it is of integers and numerics, and has at least one column.
  static std::optional<Polynomial> of(Expr* expression);

  // As the parts of a Measure, each NULL where its table makes the whole expression so.
  List* parts_of_product(const List* product) const;
  // NIL unless each product is of one table.
  List* parts_of_sum() const;

  List* products = NIL;  // Each a list of numerics.
  int first_table = 0;   // Which is given the constants.
  bool has_only_integers = true;
  bool may_be_infinite = false;
  bool was_multiplied_out = false;
};

// The operations on integers within a polynomial whose result might not fit its type.
List* possible_overflows(Expr* expression);

}  // namespace pg_gpu::postgres::elimination
