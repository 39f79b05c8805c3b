#pragma once

#include <cstdint>
#include <span>

#include "postgres/output/backend_printer.h"

namespace pg_gpu::postgres {

// Whether kernels know how it is printed, which is far quicker than its output function. A text is
// only copied either way. Throws PostgresError.
bool is_printed_quickly(Oid type);

// Prints the rows that the result has left, and returns how many. If it `may_use_device`, that does
// so for as long as it pays and works. Throws PostgresError.
std::uint64_t print_remaining_rows(ResultStore& result, std::span<const OutputColumn> columns,
                                   Destination& destination, bool may_use_device);

}  // namespace pg_gpu::postgres
