#pragma once

// Between PostgreSQL's values and the device's.

#include <optional>
#include <span>

#include "column/builder.h"
#include "column/column.h"
#include "plan/value.h"
#include "postgres/common/postgres.h"

extern "C" {
#include "executor/tuptable.h"
}

namespace pg_gpu::postgres {

// These throw PostgresError, and allocate in the current memory context.

// Opaque for the types that a device knows nothing of, as are bpchar with no length, and texts in a
// database whose encoding is not UTF-8. Nothing for pseudo-types.
std::optional<plan::Type> device_type(Oid type, int32 modifier);
// For any type with a length, pseudo-types too.
plan::Type opaque_type(Oid type);
// Whether there is a composite anywhere in it. ALTER TYPE changes what such a value's bytes mean.
bool has_composite(Oid type);

struct Datums {
  std::span<const Datum> values;
  const bool* nulls;  // Null if there are none.

  bool is_null(std::size_t index) const { return nulls != nullptr && nulls[index]; }
};

// Appends datums of the builder's type, detoasted if need be.
void append_datums(column::ColumnBuilder& builder, Datums datums);
inline void append_datum(column::ColumnBuilder& builder, Datum datum, bool is_null) {
  append_datums(builder, {{&datum, 1}, &is_null});
}

// Nothing if the device cannot hold the value. A text loses its trailing blanks if `blank_padded`.
std::optional<plan::Value> to_value(Datum datum, bool is_null, plan::Type type, bool blank_padded);
Datum text_datum(std::string_view text, plan::Type type);
// Nothing for NULL. A char(n) gets its blanks back.
std::optional<Datum> to_datum(const column::Column& column, std::size_t row);
// Fills the slot's values from the first columns.
void store_row(column::Row row, TupleTableSlot& slot);

}  // namespace pg_gpu::postgres
