#pragma once

#include "engine/storage/placement.h"

namespace pg_gpu::engine {

protocol::SegmentPatched patch_segment(ColumnCache& cache, Placement& placement,
                                       device::Queue& queue, const protocol::PatchSegment& patch);

}  // namespace pg_gpu::engine
