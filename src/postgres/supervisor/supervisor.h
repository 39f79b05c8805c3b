#pragma once

namespace pg_gpu::postgres {

// Registers the background worker that keeps an engine running. Only while being preloaded.
void register_supervisor();

}  // namespace pg_gpu::postgres
