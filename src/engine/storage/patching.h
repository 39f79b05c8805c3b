#pragma once

#include "engine/storage/column_cache.h"

namespace pg_gpu::engine {

protocol::SegmentPatched patch_segment(ColumnCache& cache, device::Queue& queue,
                                       const protocol::PatchSegment& patch);

}  // namespace pg_gpu::engine
