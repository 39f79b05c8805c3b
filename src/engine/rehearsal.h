#pragma once

#include <memory>

#include "engine/run.h"

namespace pg_gpu::engine {

// Compiles a run's kernels in the background, for a backend that would not wait. What a kernel
// looks like depends on what the ones before it found, so this runs the fragment and drops the
// result. Does nothing while another rehearsal goes on.
void rehearse(std::shared_ptr<Run> run, protocol::Run request);

}  // namespace pg_gpu::engine
