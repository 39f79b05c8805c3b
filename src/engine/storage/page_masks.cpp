#include "engine/storage/page_masks.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace pg_gpu::engine {

std::uint32_t PageMasks::add(std::size_t chunk, std::uint32_t rows,
                             const std::vector<std::uint16_t>& page_rows,
                             const protocol::PageMask& masked_pages) {
  const std::size_t earlier_words = words_.size();
  std::uint32_t masked_rows = 0;
  std::uint64_t bit = 64 * all_words_;
  const std::uint16_t* counted = page_rows.data();
  for (const std::size_t page : protocol::pages_below(masked_pages, page_rows.size())) {
    bit += std::accumulate(std::exchange(counted, &page_rows[page]), &page_rows[page], 0U);
    mask(bit, bit + page_rows[page]);
    masked_rows += page_rows[page];
  }
  // A chunk with no visible row is left out.
  if (masked_rows == 0 || masked_rows == rows) {
    words_.resize(earlier_words);
  } else {
    all_words_ += bitmaps_.emplace_back(chunk, all_words_, whole_tiles(rows) / 64).words;
  }
  return masked_rows;
}

void PageMasks::mask(std::uint64_t first_bit, std::uint64_t end_bit) {
  while (first_bit < end_bit) {
    const std::uint64_t index = first_bit / 64;
    const std::uint64_t bits = std::min(end_bit, 64 * (index + 1)) - first_bit;
    if (words_.empty() || words_.back().index != index) words_.push_back({index, UINT64_MAX});
    words_.back().word &= ~(UINT64_MAX >> (64 - bits) << first_bit % 64);
    first_bit += bits;
  }
}

void PageMasks::apply(device::Queue& queue, std::vector<Chunk>& chunks) {
  if (bitmaps_.empty()) return;
  using Entry = kernel::StoreWords::Entry;
  const device::Buffer all = queue.allocate(8 * all_words_, device::Lifetime::work);
  const device::Buffer entries =
      queue.allocate(words_.size() * sizeof(Entry), device::Lifetime::work);
  queue.fill(all.data(), all.size(), 0xff);
  queue.upload(entries.data(), words_.data(), entries.size());
  queue.for_each_row(kernel::StoreWords{entries.data<Entry>(), all.data<kernel::u64>()},
                     words_.size());
  for (const Bitmap& each : bitmaps_)
    chunks.at(each.chunk).visible = all.slice(8 * each.first_word, 8 * each.words);
  *this = {};
}

}  // namespace pg_gpu::engine
