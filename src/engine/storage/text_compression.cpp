#include "engine/storage/text_compression.h"

#include "engine/storage/storage.h"
#include "engine/storage/working_memory.h"

namespace pg_gpu::engine {
namespace {

void compress_segment(ColumnCache& cache, device::Queue& queue, const ColumnCache::Holding& column,
                      std::uint32_t number) {
  const auto [stored, rows] = cache.part(column, number);
  if (!stored || !stored->may_be_compressed()) return;
  if (ColumnPointer fresh = Storage(queue, stored->lifetime, rows).compressed(*stored)) {
    cache.replace(*column.table, number, stored, std::move(fresh));
  } else {
    cache.note_incompressible(column, number);
  }
}

}  // namespace

void compress_texts(ColumnCache& cache, device::Queue& queue, const ColumnCache::Table* only) {
  for (const auto& [column, segments] : cache.with_texts_to_compress()) {
    if (only != nullptr && column.table.get() != only) continue;
    for (const std::uint32_t number : segments)
      within_memory(queue, [&] { compress_segment(cache, queue, column, number); });
  }
}

}  // namespace pg_gpu::engine
