#pragma once

#include <deque>
#include <vector>

#include "engine/input.h"
#include "engine/pieces/delivery.h"
#include "engine/pieces/workspace.h"

namespace pg_gpu::engine::pieces {

// Runs a fragment in pieces. Returns the keys by which the delivered runs are to be merged.
std::vector<plan::SortKey> execute(Workspace& workspace, const plan::Fragment& fragment,
                                   std::deque<Input>& inputs, Delivery& delivery);

}  // namespace pg_gpu::engine::pieces
