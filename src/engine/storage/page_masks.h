#pragma once

#include <vector>

#include "engine/storage/relation.h"
#include "protocol/page_mask.h"

namespace pg_gpu::engine {

// The bitmaps of some chunks' visible rows. They share one buffer, to which only the words with a
// masked row are uploaded, so a few changed pages cost little however many segments they lie in.
class PageMasks {
 public:
  // For the chunk that has, or will have, that number. Returns how many rows are masked.
  std::uint32_t add(std::size_t chunk, std::uint32_t rows,
                    const std::vector<std::uint16_t>& page_rows,
                    const protocol::PageMask& masked_pages);
  // If it throws, it can be called again.
  void apply(device::Queue& queue, std::vector<Chunk>& chunks);

 private:
  struct Bitmap {
    std::size_t chunk;
    std::uint64_t first_word;
    std::uint64_t words;
  };

  void mask(std::uint64_t first_bit, std::uint64_t end_bit);

  std::vector<Bitmap> bitmaps_;
  std::uint64_t all_words_ = 0;
  std::vector<kernel::StoreWords::Entry> words_;
};

}  // namespace pg_gpu::engine
