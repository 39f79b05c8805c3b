#pragma once

// Decides, once for a run, where each page of a table comes from.

#include <cstdint>
#include <vector>

#include "postgres/cache/directory/directory.h"
#include "postgres/cache/directory/horizon.h"

namespace pg_gpu::postgres {

// Why segments are loaded. All load those that are missing. Stale ones are left to upkeep, which
// reloads those that it cannot patch, and to prewarming.
enum class Loading : std::uint8_t { never, query, background, prewarm, upkeep, restart };

// Of a table's segments, every `count`th.
struct Share {
  std::uint32_t first = 0;
  std::uint32_t count = 1;
};

enum class PageSource : std::uint8_t {
  cache,  // And the heap for masked and further pages.
  load,
  heap,
};

struct SegmentPlan {
  std::uint32_t pages = 0;  // That the table has there now.
  PageSource source = PageSource::heap;
  protocol::SegmentUse use;        // Its version is the directory's current one, or 0.
  std::uint32_t cached_pages = 0;  // That version's, masked or not.
};

// How many segments a table of that many pages has.
std::uint32_t segment_count(std::uint32_t table_pages, std::uint32_t span);

// The follower is up to date for `snapshot`, and `table_pages` was counted after that was taken.
// `span` is that of the segments that the table has, if any.
std::vector<SegmentPlan> plan_segments(Directory& directory, const protocol::TableKey& table,
                                       std::uint32_t table_pages, std::uint32_t span,
                                       const SnapshotBounds& snapshot, Loading loading);

// How many of a table's pages the segment's current version holds, with no change known.
std::uint32_t current_pages(const Directory::Entry& entry, std::uint32_t table_pages);

}  // namespace pg_gpu::postgres
