#pragma once

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void install_planner();

}  // namespace pg_gpu::postgres
