#include "engine/storage/text_compression.h"

#include <algorithm>

#include "engine/storage/storage.h"
#include "engine/storage/working_memory.h"

namespace pg_gpu::engine {

void TextCompression::compress(device::Queue& queue, const ColumnCache::Table* only) {
  for (const auto& [column, segments] : cache_.with_texts_to_compress()) {
    if (only != nullptr && column.table.get() != only) continue;
    for (const std::uint32_t number : segments)
      within_memory(queue, [&] { compress_segment(queue, column, number); });
  }
}

void TextCompression::make_room(device::Queue& queue, device::Lifetime place,
                                const std::function<bool()>& is_enough) {
  for (auto& [column, segments] : cache_.with_texts_to_compress()) {
    std::erase_if(segments, [idle = cache_.idle_segments(column, place)](std::uint32_t number) {
      return !idle.contains(number);
    });
    for (const std::uint32_t number : segments) {
      if (is_enough()) return;
      within_memory(queue, [&] { compress_segment(queue, column, number); });
    }
  }
}

std::unique_lock<std::timed_mutex> TextCompression::take_turn(device::Queue& queue) {
  std::unique_lock lock(mutex_, std::defer_lock);
  // Waiting throws once the run is cancelled.
  while (!lock.try_lock_for(std::chrono::milliseconds(20))) queue.wait();
  return lock;
}

std::optional<CompressedTexts> TextCompression::compress_arriving(device::Queue& queue,
                                                                  const column::Column& column,
                                                                  std::uint32_t rows) {
  if (column.texts.bytes.size() < least_bytes_to_compress) return std::nullopt;
  const auto turn = take_turn(queue);
  return engine::compress(column, rows);
}

void TextCompression::compress_segment(device::Queue& queue, const ColumnCache::Holding& column,
                                       std::uint32_t number) {
  const auto turn = take_turn(queue);
  const auto [stored, rows] = cache_.part(column, number);
  if (!stored || !stored->may_be_compressed() || !budgets_.has_room) return;
  if (ColumnPointer fresh = Storage(queue, stored->lifetime, rows).compressed(*stored)) {
    cache_.replace(*column.table, number, stored, std::move(fresh));
  } else {
    cache_.note_incompressible(column, number);
  }
}

}  // namespace pg_gpu::engine
