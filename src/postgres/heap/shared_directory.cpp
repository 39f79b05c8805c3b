#include "postgres/heap/shared_directory.h"

#include <memory>

#include "postgres/common/shared_memory.h"

extern "C" {
#include "utils/guc.h"
}

namespace pg_gpu::postgres {

namespace {

constexpr int default_capacity = 8192;
constexpr int max_capacity = 1 << 20;

int capacity = default_capacity;
Directory* shared_directory = nullptr;
LWLock* directory_lock = nullptr;

void attach(void* memory, LWLock* lock, bool fresh) {
  shared_directory = static_cast<Directory*>(memory);
  directory_lock = lock;
  if (fresh) std::construct_at(shared_directory, capacity);
}

}  // namespace

void reserve_directory() {
  DefineCustomIntVariable(
      "pg_gpu.max_cached_segments", "Sets the most segments of tables that can be cached.",
      "A segment is up to 4096 pages of one table, and takes 1.7 kB of shared memory.", &capacity,
      default_capacity, 1, max_capacity, PGC_POSTMASTER, 0, nullptr, nullptr, nullptr);
  reserve_shared_area({.name = "pg_gpu directory",
                       .size = [] { return Directory::size_for(capacity); },
                       .attach = attach});
}

LockedDirectory::LockedDirectory() : directory_(shared_directory) {
  LWLockAcquire(directory_lock, LW_EXCLUSIVE);
}

LockedDirectory::~LockedDirectory() { LWLockRelease(directory_lock); }

}  // namespace pg_gpu::postgres
