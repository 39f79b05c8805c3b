#pragma once

// Plain texts that do not repeat enough to be shared are compressed, once the cache has lacked
// room. Until then they stay as they are, since kernels read them faster so. Each segment has a
// symbol table of its own, and is replaced by itself while queries and patches go on.

#include <functional>
#include <mutex>

#include "engine/storage/column_cache.h"
#include "engine/storage/symbol_table.h"

namespace pg_gpu::engine {

class TextCompression {
 public:
  TextCompression(ColumnCache& cache, const device::Budgets& budgets)
      : cache_(cache), budgets_(budgets) {}

  bool is_due() { return !cache_.with_texts_to_compress().empty(); }
  // Compresses the columns that are due, or only one table's.
  void compress(device::Queue& queue, const ColumnCache::Table* only = nullptr);
  // Compresses those segments in that place which no run has pinned, until it is enough.
  void make_room(device::Queue& queue, device::Lifetime place,
                 const std::function<bool()>& is_enough);
  // For a column that is about to be cached. Nothing if that does not pay.
  std::optional<CompressedTexts> compress_arriving(device::Queue& queue,
                                                   const column::Column& column,
                                                   std::uint32_t rows);

 private:
  std::unique_lock<std::timed_mutex> take_turn(device::Queue& queue);
  void compress_segment(device::Queue& queue, const ColumnCache::Holding& column,
                        std::uint32_t number);

  ColumnCache& cache_;
  const device::Budgets& budgets_;
  std::timed_mutex mutex_;  // One segment at a time: it takes all cores, and copies its texts.
};

}  // namespace pg_gpu::engine
