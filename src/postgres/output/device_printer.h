#pragma once

#include "postgres/output/destination.h"
#include "postgres/output/result_store.h"

namespace pg_gpu::postgres {

bool device_can_print(const ResultStore& result, const column::RowFormat& format);

// Has the engine merge and print the rows that the result has left. The backend still holds them
// all, so if the engine fails or is slow, it leaves the result at the first that is not written.
// Throws PostgresError.
void print_on_device(ResultStore& result, const column::RowFormat& format,
                     Destination& destination);

}  // namespace pg_gpu::postgres
