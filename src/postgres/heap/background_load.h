#pragma once

namespace pg_gpu::postgres {

// Sets aside the shared memory of load_in_background. Only while the library is being preloaded.
void reserve_background_loads();

}  // namespace pg_gpu::postgres
