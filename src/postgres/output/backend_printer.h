#pragma once

#include <cstdint>
#include <span>

#include "postgres/output/destination.h"
#include "postgres/output/result_store.h"

namespace pg_gpu::postgres {

struct OutputColumn {
  std::uint32_t column;  // Of the device's result.
  Oid type;
  int32 modifier;
};

// Both throw PostgresError.

Oid output_function_of(Oid type, bool is_binary);

// Prints the rows that the result has left, by the kernels' code where that knows a type, and by
// the type's own function elsewhere.
void print_in_backend(ResultStore& result, std::span<const OutputColumn> columns,
                      const column::RowFormat& format, Destination& destination);

}  // namespace pg_gpu::postgres
