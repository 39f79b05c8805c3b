#include "device/memory.h"

#include <unistd.h>

#include "device/failure.h"

namespace pg_gpu::device {

void MemoryBudget::take(std::uint64_t bytes) {
  for (std::uint64_t used = used_;; used = used_) {
    if (bytes <= limit_ - used) {
      if (used_.compare_exchange_weak(used, used + bytes)) return;
    } else if (bytes > limit_ || !reclaim()) {
      throw out_of_memory("needs more memory than " + setting_ + " allows");
    }
  }
}

std::uint64_t host_limit(std::uint64_t setting) {
  if (setting != 0) return setting;
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 4;
}

}  // namespace pg_gpu::device
