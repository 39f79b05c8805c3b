#pragma once

#include "column/row_format.h"
#include "device/device.h"

namespace pg_gpu::engine {

// Has a device print the batch's first rows: at least one, and up to a few megabytes. Throws
// RunFailure if the rows are so long that the backend is quicker, or a column has no form that
// kernels print.
protocol::PrintedRows print_leading_rows(device::Queue& queue, const column::Batch& batch,
                                         const column::RowFormat& format);

}  // namespace pg_gpu::engine
