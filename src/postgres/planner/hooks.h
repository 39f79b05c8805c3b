#pragma once

// A costly query is planned twice: once untouched, which gives the native plan, and once with the
// path hooks pricing the device, which gives the shape plan.

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void install_planner();

}  // namespace pg_gpu::postgres
