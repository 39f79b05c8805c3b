#pragma once

#include <memory>

#include "engine/server/run.h"

namespace pg_gpu::engine {

// Compiles a run's kernels in the background, for a backend that would not wait. What a kernel
// looks like depends on what the ones before it found, so this runs the fragment and drops the
// result. Rehearsals take turns, at a low priority. Each gets as far as the backend's `answers` to
// the run itself reach, and the next run a step further.
void rehearse(std::shared_ptr<Run> run, protocol::Run request, std::vector<column::Batch> answers);

}  // namespace pg_gpu::engine
