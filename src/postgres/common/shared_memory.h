#pragma once

#include <cstddef>

#include "postgres/common/postgres.h"

extern "C" {
#include "storage/lwlock.h"
}

namespace pg_gpu::postgres {

// A named area of the server's shared memory, with a lock of its own.
struct SharedArea {
  const char* name;
  std::size_t (*size)();
  // Called at every start and crash restart. If `fresh`, the memory is zeroed and may be set up.
  void (*attach)(void* memory, LWLock* lock, bool fresh);
};

// Only while the library is being preloaded.
void reserve_shared_area(SharedArea area);

}  // namespace pg_gpu::postgres
