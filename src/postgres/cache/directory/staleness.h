#pragma once

// What is to be done about a segment's dirty pages, and when. `pages` is how many the table has
// there now.

#include <cstdint>

#include "postgres/cache/directory/directory.h"

namespace pg_gpu::postgres {

std::uint32_t pages_in_segment(std::uint32_t number, std::uint32_t span, std::uint32_t table_pages);
std::uint32_t clean_pages(const Segment& segment, std::uint32_t pages);

// The pages that are read from the heap now, and that a reload under `snapshot` would cache.
std::uint32_t recoverable_pages(const Segment& segment, std::uint32_t pages,
                                const SnapshotBounds& snapshot);

// A patch copies the whole segment on the device. So it is due once enough pages are dirty to pay
// for that, and upkeep takes the others only in thorough rounds. This needs no look at the table.
bool may_need_upkeep(const Segment& segment, bool is_thorough, bool on_gpu);
bool is_worth_upkeep(const Segment& segment, std::uint32_t pages, const SnapshotBounds& snapshot,
                     bool is_thorough, bool on_gpu);
// Rather than reloading.
bool is_worth_patching(const Segment& segment, std::uint32_t pages);

}  // namespace pg_gpu::postgres
