#include <cstring>
#include <utility>
#include <vector>

#include "postgres/common/shared_memory.h"

extern "C" {
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
}

namespace pg_gpu::postgres {
namespace {

std::vector<SharedArea> areas;
shmem_request_hook_type next_request_hook = nullptr;
shmem_startup_hook_type next_startup_hook = nullptr;

void request_areas() {
  if (next_request_hook != nullptr) next_request_hook();
  for (const SharedArea& area : areas) {
    RequestAddinShmemSpace(area.size());
    RequestNamedLWLockTranche(area.name, 1);
  }
}

void attach_areas() {
  if (next_startup_hook != nullptr) next_startup_hook();
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  for (const SharedArea& area : areas) {
    bool found = false;
    void* memory = ShmemInitStruct(area.name, area.size(), &found);
    if (!found) std::memset(memory, 0, area.size());
    area.attach(memory, &GetNamedLWLockTranche(area.name)->lock, !found);
  }
  LWLockRelease(AddinShmemInitLock);
}

}  // namespace

void reserve_shared_area(SharedArea area) {
  if (areas.empty()) {
    next_request_hook = std::exchange(shmem_request_hook, request_areas);
    next_startup_hook = std::exchange(shmem_startup_hook, attach_areas);
  }
  areas.push_back(area);
}

}  // namespace pg_gpu::postgres
