#pragma once

#include <deque>
#include <functional>

#include "engine/input.h"
#include "engine/pieces/workspace.h"

namespace pg_gpu::engine::pieces {

// Runs a fragment in pieces, and hands on its rows as they come, in at least one batch.
void execute(Workspace& workspace, const plan::Fragment& fragment, std::deque<Input>& inputs,
             const std::function<void(column::Batch)>& deliver);

}  // namespace pg_gpu::engine::pieces
