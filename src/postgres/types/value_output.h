#pragma once

// Prints the values of a device's result as their type's own functions would, but the common types
// without making a Datum or allocating.

#include "column/column.h"
#include "postgres/common/postgres.h"

extern "C" {
#include "fmgr.h"
#include "lib/stringinfo.h"
}

namespace pg_gpu::postgres {

// It has no destructor, and raises errors.
class ValueOutput {
 public:
  ValueOutput(Oid type, plan::Type held_as, bool is_binary);

  // Adds nothing, and returns false, for NULL. A text is in the database's encoding.
  bool append(StringInfo out, const column::Column& column, std::size_t row);

 private:
  enum class Way : std::uint8_t { boolean, integer, numeric, text, date, output, send };

  void append_by_function(StringInfo out, const column::Column& column, std::size_t row);

  Way way_ = Way::output;
  FmgrInfo function_{};
};

}  // namespace pg_gpu::postgres
