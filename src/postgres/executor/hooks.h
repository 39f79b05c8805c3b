#pragma once

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void install_executor();

}  // namespace pg_gpu::postgres
