#include "postgres/cache/directory/segment_plan.h"

#include <algorithm>
#include <cassert>

#include "postgres/cache/directory/staleness.h"
#include "postgres/common/settings.h"

namespace pg_gpu::postgres {

namespace {

// Without upkeep, a segment is reloaded as soon as more than one page in this many is stale.
constexpr std::uint32_t stale_share_divisor = 8;
// With it, once queries have read that many times its pages since the last patch.
constexpr std::uint64_t patience_for_upkeep = 16;

// Stale pages are read from the heap until that has cost as much as a reload. They are upkeep's job
// if that is on, but it may find no worker, or fail.
bool is_worth_reloading(Segment& segment, std::uint32_t pages, const SnapshotBounds& snapshot,
                        Loading loading) {
  if (loading == Loading::upkeep) return segment.needs_reload;
  const std::uint32_t recoverable = recoverable_pages(segment, pages, snapshot);
  if (recoverable == 0) return false;
  segment.stale_pages_read += recoverable;
  if (loading == Loading::prewarm) return true;
  if (upkeep_share() != 0) return segment.stale_pages_read > patience_for_upkeep * pages;
  return loading != Loading::query || recoverable > pages / stale_share_divisor ||
         segment.stale_pages_read > pages;
}

PageSource choose_source(Segment* segment, std::uint32_t pages, const SnapshotBounds& snapshot,
                         Loading loading) {
  const bool may_load =
      loading != Loading::never && (segment == nullptr || segment->loading.number == 0);
  if (segment == nullptr || segment->current.number == 0) {
    return may_load ? PageSource::load : PageSource::heap;
  }
  // Another's claim may leave it stale, so prewarming comes back to it.
  if (!may_load && loading == Loading::prewarm) return PageSource::heap;
  // A snapshot too old for this version would only load a worse one.
  if (!segment->contents.horizon.is_behind(snapshot)) return PageSource::heap;
  if (may_load && is_worth_reloading(*segment, pages, snapshot, loading)) return PageSource::load;
  return PageSource::cache;
}

std::vector<std::uint64_t> masked_pages(const Segment& segment, std::uint32_t pages) {
  const std::uint32_t held = segment.contents.pages;
  if (held <= pages) return segment.current.dirty.words_below(held);
  PageSet masked = segment.current.dirty;
  masked.insert_range(pages, held);
  return masked.words_below(held);
}

}  // namespace

std::uint32_t segment_count(std::uint32_t table_pages, std::uint32_t span) {
  return (std::uint64_t{table_pages} + span - 1) / span;
}

std::vector<SegmentPlan> plan_segments(Directory& directory, const protocol::TableKey& table,
                                       std::uint32_t table_pages, std::uint32_t span,
                                       const SnapshotBounds& snapshot, Loading loading) {
  assert(directory.span_of(table) == span || directory.span_of(table) == 0);
  std::vector<SegmentPlan> plans(segment_count(table_pages, span));
  for (std::uint32_t number = 0; number < plans.size(); ++number) {
    Segment* segment = directory.find(table, number);
    SegmentPlan& plan = plans[number];
    plan.pages = pages_in_segment(number, span, table_pages);
    plan.source = choose_source(segment, plan.pages, snapshot, loading);
    plan.use.segment = number;
    if (segment != nullptr) plan.use.version = segment->current.number;
    if (plan.source == PageSource::cache) {
      assert(segment->current.number != 0 && segment->contents.horizon.is_behind(snapshot));
      plan.use.masked_pages = masked_pages(*segment, plan.pages);
      plan.cached_pages = segment->contents.pages;
    }
  }
  if (loading == Loading::upkeep) {
    for (const Directory::Entry& entry : directory.entries_of(table))
      entry.segment->needs_reload = entry.segment->is_outgrown = false;
  }
  return plans;
}

std::uint32_t current_pages(const Directory::Entry& entry, std::uint32_t table_pages) {
  return clean_pages(*entry.segment,
                     pages_in_segment(entry.number, entry.segment->span, table_pages));
}

}  // namespace pg_gpu::postgres
