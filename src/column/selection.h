#pragma once

#include <cstdint>
#include <span>

#include "column/column.h"

namespace pg_gpu::column {

// Those rows, in that order, with only the texts that they use.
Batch select_rows(const Batch& batch, std::span<const std::uint32_t> rows);
// Likewise with all its texts, so that a row which is taken many times costs only its code.
Batch select_codes(const Batch& batch, std::span<const std::uint32_t> rows);
Batch slice_rows(const Batch& batch, std::uint32_t first, std::uint32_t count);
// Rows of batches with the same types. The texts are plain, and numerics whose scales lie far apart
// may be unrepresentable.
Batch gather_rows(std::span<const Row> rows);

// Whether it has a dictionary of few or repeated texts. Only then does it pay to merge that with
// others on the host, as each loading of a piece must.
bool is_worth_coding(const Column& column, std::uint64_t rows);

std::uint64_t memory_of(const Batch& batch);

}  // namespace pg_gpu::column
