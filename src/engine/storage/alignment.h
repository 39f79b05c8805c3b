#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "column/column.h"
#include "protocol/page_mask.h"

namespace pg_gpu::engine {

// Lines the rows of further columns up with a segment's. Its `unfilled` pages get copies of some
// other row, which are as good as any while they are masked, and widen no range. Nothing if there
// is no row to copy.
std::optional<column::Batch> aligned(const column::Batch& batch,
                                     std::span<const std::uint16_t> batch_page_rows,
                                     std::span<const std::uint16_t> segment_page_rows,
                                     const protocol::PageMask& unfilled);

}  // namespace pg_gpu::engine
