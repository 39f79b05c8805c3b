#pragma once

// Which of PostgreSQL's functions, aggregates and collations a device has. All are known by OID, so
// that a user's object of the same name is never taken for one.

#include <optional>

#include "plan/fragment.h"
#include "postgres/common/postgres.h"

namespace pg_gpu::postgres {

struct Builtin {
  plan::Function function;
  bool negated = false;       // NOT LIKE.
  bool blank_padded = false;  // A comparison of char(n).
};

std::optional<Builtin> find_function(Oid function);

// `average` here is of any type; the exact ones are still to be split into a sum and a count.
std::optional<plan::AggregateFunction> find_aggregate(Oid function);

// Nothing if equality under the collation is not that of bytes. Throws PostgresError.
std::optional<plan::Collation> device_collation(Oid collation);

constexpr bool is_ordering(plan::Function function) {
  using enum plan::Function;
  return function == less || function == less_equal || function == greater ||
         function == greater_equal;
}

constexpr bool is_comparison(plan::Function function) {
  return function == plan::Function::equal || function == plan::Function::not_equal ||
         is_ordering(function);
}

}  // namespace pg_gpu::postgres
