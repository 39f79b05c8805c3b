#pragma once

// A segment's plain texts are loaded with one copy for each row. Where many repeat, as the
// addresses in a web log do, all segments of the column then come to share one pool with each text
// once. That is a dictionary with no limit of size, whose codes are the addresses, so kernels need
// not know.
//
//   shared pool   | a | b | c |      never changes
//   segment 1     -> a, -> b, -> a
//   segment 2     -> c, -> d         d came with a patch, and lies in a block of the segment's own
//
// Sharing again takes such texts in, and sheds those that no row has any more. Queries and patches
// go on meanwhile, since each segment's column is replaced by itself, and only by an equal one.

#include <mutex>
#include <vector>

#include "engine/storage/column_cache.h"
#include "engine/storage/working_memory.h"

namespace pg_gpu::engine {

class TextSharing {
 public:
  TextSharing(ColumnCache& cache, device::Budgets& budgets, WorkingMemory& memory)
      : cache_(cache), budgets_(budgets), memory_(memory) {}

  // Whether some column has gained enough texts to be tried.
  bool is_due() { return !due_columns(nullptr).empty(); }
  // Tries those; or one table's, however few they have gained. False if one must wait for
  // memory.
  bool share(device::Queue& queue, const ColumnCache::Table* only = nullptr);

 private:
  device::Lifetime place() const;
  std::vector<ColumnCache::Holding> due_columns(const ColumnCache::Table* only);
  bool share_column(device::Queue& queue, const ColumnCache::Holding& column);

  ColumnCache& cache_;
  device::Budgets& budgets_;
  WorkingMemory& memory_;
  std::mutex mutex_;
};

}  // namespace pg_gpu::engine
