#pragma once

// Between PostgreSQL's values and the device's.

#include <optional>

#include "column/builder.h"
#include "column/column.h"
#include "plan/value.h"
#include "postgres/common/postgres.h"

namespace pg_gpu::postgres {

// Nothing if values of this type stay with PostgreSQL, as do bpchar with no length, and texts in a
// database whose encoding is not UTF-8. Reads no catalog and raises nothing.
std::optional<plan::Type> device_type(Oid type, int32 modifier);

// These throw PostgresError, and allocate in the current memory context.

// Appends a datum of the builder's type, detoasted if need be.
void append_datum(column::ColumnBuilder& builder, Datum datum, bool is_null);

// Nothing if the device cannot hold the value. A text loses its trailing blanks if `blank_padded`.
std::optional<plan::Value> to_value(Datum datum, bool is_null, plan::Kind kind, bool blank_padded);

// Nothing for NULL. A char(n) gets its blanks back.
std::optional<Datum> to_datum(const column::Column& column, std::size_t row);

}  // namespace pg_gpu::postgres
