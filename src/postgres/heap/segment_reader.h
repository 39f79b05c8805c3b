#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "column/column.h"
#include "postgres/heap/directory.h"
#include "postgres/heap/horizon.h"

extern "C" {
#include "utils/relcache.h"
}

namespace pg_gpu::postgres {

// The rows that one snapshot sees on the first pages of a segment.
struct SegmentRows {
  column::Batch batch;
  std::vector<std::uint16_t> page_rows;
  Contents contents;
  PageSet unsettled;  // Their rows are true for that snapshot alone.
  PageSet partial;    // The page in the middle of which it was cut short, if so.
};

// Reads `pages` pages from the start of the segment, or fewer if their values are very large.
SegmentRows read_segment(Relation table, std::span<const AttrNumber> attributes,
                         std::uint32_t segment, std::uint32_t pages, Snapshot snapshot,
                         const SnapshotBounds& bounds);

}  // namespace pg_gpu::postgres
