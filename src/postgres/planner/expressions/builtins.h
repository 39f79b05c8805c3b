#pragma once

// Which of PostgreSQL's functions and collations a device has. All are known by OID, so that a
// user's object of the same name is never taken for one.

#include <optional>

#include "plan/expression.h"
#include "postgres/common/postgres.h"

namespace pg_gpu::postgres {

struct Builtin {
  plan::Function function;
  bool negated = false;       // NOT LIKE.
  bool blank_padded = false;  // A comparison of char(n).
  bool opaque = false;        // A comparison of another type, which goes by its bytes.
  bool zoned = false;         // A comparison of a timestamptz with a date or a timestamp.
  plan::Rounding rounding = plan::Rounding::nearest;

  // Whether the device's function is right for an argument that is held in this way.
  bool takes(plan::Type type) const { return type.is_opaque() == opaque; }
};

std::optional<Builtin> find_function(Oid function);

// Nothing if equality under the collation is not that of bytes. Throws PostgresError.
std::optional<plan::Collation> device_collation(Oid collation);

constexpr bool is_comparison(plan::Function function) {
  return function == plan::Function::equal || function == plan::Function::not_equal ||
         is_ordering(function);
}

}  // namespace pg_gpu::postgres
