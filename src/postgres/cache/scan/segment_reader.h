#pragma once

#include <cstdint>
#include <vector>

#include "column/column.h"
#include "postgres/cache/directory/directory.h"
#include "postgres/cache/scan/heap_view.h"
#include "postgres/cache/scan/page_reader.h"
#include "postgres/cache/scan/row_collector.h"
#include "postgres/engine_client/transit.h"

extern "C" {
#include "utils/relcache.h"
}

namespace pg_gpu::postgres {

// The rows that a load sees on some pages of a segment.
struct SegmentRows {
  column::Batch batch;
  std::vector<std::uint16_t> pages;
  std::vector<std::uint16_t> page_rows;  // For each of those.
  Contents contents;
  PageSet unsettled;  // Their rows are true for its snapshot alone.
  PageSet partial;    // The page in the middle of which it was cut short, if so.
};

// A load is cut short past this.
std::size_t segment_byte_limit();

// One is kept for many segments, because filling fresh memory is slower than using it again.
class SegmentReader {
 public:
  SegmentReader(HeapView& view, Columns columns);

  const Columns& columns() const { return columns_; }

  // Reads `pages` pages from the `start` of a segment, or fewer if their values are very large.
  // Unless so cut short, `page_rows` has a 0 for each skipped page. After NoRoomInTransit, it is of
  // no further use.
  SegmentRows read(BlockNumber start, std::uint32_t pages, const protocol::PageMask& skipped = {});
  // Likewise for a patch: these pages, but for the unsettled ones.
  SegmentRows read_settled(BlockNumber start, std::span<const std::uint16_t> pages);

 private:
  SegmentRows read_pages(BlockNumber start, std::span<const std::uint16_t> pages,
                         bool wants_unsettled);
  Columns columns_;
  HeapView& view_;
  PageReader page_reader_;
  RowCollector collector_;
  TransitLease lease_;
};

}  // namespace pg_gpu::postgres
