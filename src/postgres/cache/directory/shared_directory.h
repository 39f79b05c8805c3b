#pragma once

#include "postgres/cache/directory/directory.h"

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void reserve_directory();

// The server's directory, with its lock held. Interrupts wait meanwhile, and nothing that raises a
// PostgreSQL error may be called.
class LockedDirectory {
 public:
  LockedDirectory();
  LockedDirectory(const LockedDirectory&) = delete;
  LockedDirectory& operator=(const LockedDirectory&) = delete;
  ~LockedDirectory();

  Directory& operator*() const { return *directory_; }
  Directory* operator->() const { return directory_; }

 private:
  Directory* directory_;
};

}  // namespace pg_gpu::postgres
