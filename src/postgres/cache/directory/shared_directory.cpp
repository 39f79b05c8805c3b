#include "postgres/cache/directory/shared_directory.h"

#include <memory>

#include "postgres/common/settings.h"
#include "postgres/common/shared_memory.h"

namespace pg_gpu::postgres {

namespace {

Directory* shared_directory = nullptr;
LWLock* directory_lock = nullptr;

void attach(void* memory, LWLock* lock, bool fresh) {
  shared_directory = static_cast<Directory*>(memory);
  directory_lock = lock;
  if (fresh) std::construct_at(shared_directory, max_cached_segments());
}

}  // namespace

void reserve_directory() {
  reserve_shared_area({.name = "pg_gpu directory",
                       .size = [] { return Directory::size_for(max_cached_segments()); },
                       .attach = attach});
}

LockedDirectory::LockedDirectory() : directory_(shared_directory) {
  LWLockAcquire(directory_lock, LW_EXCLUSIVE);
}

LockedDirectory::~LockedDirectory() { LWLockRelease(directory_lock); }

}  // namespace pg_gpu::postgres
