#pragma once

// Prints the values of a device's result as their type's own functions would, but the common types
// without making a Datum or allocating.

#include <algorithm>
#include <climits>
#include <utility>

#include "column/column.h"
#include "postgres/common/postgres.h"

extern "C" {
#include "fmgr.h"
#include "lib/stringinfo.h"
}

namespace pg_gpu::postgres {

// Adds room for so many, and returns where it begins. The terminator is left to whoever needs one.
inline char* reserve(StringInfo out, std::size_t bytes) {
  if (bytes >= static_cast<std::size_t>(out->maxlen - out->len))
    enlargeStringInfo(out, static_cast<int>(std::min<std::size_t>(bytes, INT_MAX)));
  return out->data + std::exchange(out->len, out->len + static_cast<int>(bytes));
}

inline void append_bytes(StringInfo out, std::string_view bytes) {
  std::ranges::copy(bytes, reserve(out, bytes.size()));
}

// It has no destructor, and raises errors.
class ValueOutput {
 public:
  ValueOutput(Oid type, plan::Type held_as, bool is_binary);

  // Adds nothing, and returns false, for NULL. A text is in the database's encoding, also in
  // binary.
  bool append(StringInfo out, const column::Column& column, std::size_t row);

 private:
  enum class Way : std::uint8_t {
    boolean,
    integer,
    numeric,
    float64,
    text,
    date,
    timestamp,
    big_endian,
    output,
    send
  };

  void append_by_function(StringInfo out, const column::Column& column, std::size_t row);

  Way way_ = Way::output;
  int bytes_ = 0;
  FmgrInfo function_{};
};

}  // namespace pg_gpu::postgres
