#pragma once

#include <cstdint>
#include <span>

#include "column/column.h"

namespace pg_gpu::column {

// Those rows, in that order, with only the texts that they use.
Batch select_rows(const Batch& batch, std::span<const std::uint32_t> rows);
Batch slice_rows(const Batch& batch, std::uint32_t first, std::uint32_t count);

std::uint64_t memory_of(const Batch& batch);

}  // namespace pg_gpu::column
