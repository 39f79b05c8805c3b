#pragma once

#include "kernels/row_steps/nearest_vectors.h"

namespace pg_gpu::device {

// For the rows from `begin` up to `end`. If it `mimics_gpu`, it reads them as a warp's lanes do.
void bound_distances_on_host(const kernel::BoundDistances& step, kernel::u32 begin, kernel::u32 end,
                             bool mimics_gpu);

}  // namespace pg_gpu::device
