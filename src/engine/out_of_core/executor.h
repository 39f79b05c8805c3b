#pragma once

#include <deque>
#include <vector>

#include "engine/out_of_core/workspace.h"
#include "engine/results/delivery.h"
#include "engine/storage/input.h"

namespace pg_gpu::engine::out_of_core {

// Runs a fragment in pieces. Returns the keys by which the delivered runs are to be merged.
std::vector<plan::SortKey> execute(Workspace& workspace, const plan::Fragment& fragment,
                                   std::deque<Input>& inputs, Delivery& delivery);

}  // namespace pg_gpu::engine::out_of_core
