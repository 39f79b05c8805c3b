#pragma once

namespace pg_gpu::postgres {

// Registers the worker that keeps the follower's backlog short, and has the engine free what the
// directory dropped. No answer depends on it. Only while the library is being preloaded.
void register_follower_worker();

}  // namespace pg_gpu::postgres
