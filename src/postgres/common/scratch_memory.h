#pragma once

#include "postgres/common/guard.h"

extern "C" {
#include "utils/memutils.h"
}

namespace pg_gpu::postgres {

// Is the current memory context while it lives.
class ScratchMemory {
 public:
  ScratchMemory()
      : context_(call_postgres([] {
          return AllocSetContextCreate(CurrentMemoryContext, "pg_gpu scratch",
                                       ALLOCSET_DEFAULT_SIZES);
        })),
        outer_(MemoryContextSwitchTo(context_)) {}
  ScratchMemory(const ScratchMemory&) = delete;
  ScratchMemory& operator=(const ScratchMemory&) = delete;

  ~ScratchMemory() {
    MemoryContextSwitchTo(outer_);
    MemoryContextDelete(context_);
  }

  void reset() { MemoryContextReset(context_); }

 private:
  MemoryContext context_;
  MemoryContext outer_;
};

}  // namespace pg_gpu::postgres
