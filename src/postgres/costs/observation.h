#pragma once

namespace pg_gpu::postgres {

// Has statements timed, whichever way they run, for the models and for their own records. Only
// while the library is being preloaded.
void install_observation();

}  // namespace pg_gpu::postgres
