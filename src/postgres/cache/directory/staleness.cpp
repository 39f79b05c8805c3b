#include "postgres/cache/directory/staleness.h"

#include <algorithm>

namespace pg_gpu::postgres {
namespace {

// Unsettled pages are looked at again even while the oldest of their writers runs, since the others
// may have finished: a few at once, and more after a while.
constexpr std::uint32_t few_unsettled_pages = 64;
constexpr std::chrono::seconds rest_of_unsettled_pages(1);

// Copying a segment on the host takes about as long as reading one of its pages in this many.
constexpr std::uint32_t host_copy_ratio = 128;
// One that was cut short cannot be patched.
constexpr std::uint32_t reload_ratio = 8;
// Pay for a patch's messages, and for a GPU's copying.
constexpr std::uint32_t least_patched_pages = 3;

bool is_unfinished(WideXid xid, const SnapshotBounds& snapshot) {
  return xid >= snapshot.xmax() ||
         std::binary_search(snapshot.running().begin(), snapshot.running().end(), xid);
}

std::uint32_t pages_when_due(const Contents& contents, bool on_gpu) {
  const std::uint32_t pages = contents.cut_short ? contents.pages / reload_ratio
                              : on_gpu           ? 0
                                                 : contents.pages / host_copy_ratio;
  // Looking at an unsettled page in vain takes about an eighth as long as patching one.
  return std::max(pages, least_patched_pages) + contents.unsettled_pages / 8;
}

}  // namespace

std::uint32_t pages_in_segment(std::uint32_t number, std::uint32_t span,
                               std::uint32_t table_pages) {
  const std::uint32_t first = number * span;
  return first < table_pages ? std::min(span, table_pages - first) : 0;
}

std::uint32_t clean_pages(const Segment& segment, std::uint32_t pages) {
  const std::uint32_t held = std::min(segment.contents.pages, pages);
  return held - segment.current.dirty.count_below(held);
}

std::uint32_t recoverable_pages(const Segment& segment, std::uint32_t pages,
                                const SnapshotBounds& snapshot) {
  const Contents& contents = segment.contents;
  // A reload would be cut short again, in its last page or after it.
  if (contents.cut_short) pages = std::min(pages, contents.pages - 1);
  const std::uint32_t stale = pages - clean_pages(segment, pages);
  if (stale > 0 && is_unfinished(contents.oldest_unsettled, snapshot)) {
    return stale - std::min(stale, contents.unsettled_pages);
  }
  return stale;
}

bool may_need_upkeep(const Segment& segment, bool is_thorough, bool on_gpu) {
  const Contents& contents = segment.contents;
  const PageSet& dirty = segment.current.dirty;
  const std::uint32_t pages =
      contents.cut_short ? dirty.count_below(contents.pages - 1) : dirty.size();
  return segment.needs_reload || segment.is_outgrown ||
         pages >= (is_thorough ? 1 : pages_when_due(contents, on_gpu));
}

bool is_worth_upkeep(const Segment& segment, std::uint32_t pages, const SnapshotBounds& snapshot,
                     bool is_thorough, bool on_gpu) {
  const Contents& contents = segment.contents;
  if (!may_need_upkeep(segment, is_thorough, on_gpu)) return false;
  const std::uint32_t gain = recoverable_pages(segment, pages, snapshot);
  if (gain >= pages_when_due(contents, on_gpu) || pages < contents.pages) return true;
  if (!is_thorough) return false;
  if (gain != 0 || contents.cut_short) return gain != 0;
  return segment.current.dirty.size() != 0 &&
         (contents.unsettled_pages <= few_unsettled_pages ||
          std::chrono::steady_clock::now() > contents.read_at + rest_of_unsettled_pages);
}

// A reload also narrows the ranges, which patches can only widen. But runs that have begun lose the
// segment to it, and all pages of a tiny table may be dirty in every round.
bool is_worth_patching(const Segment& segment, std::uint32_t pages) {
  constexpr std::uint32_t tiny_pages = 64;
  const Contents& contents = segment.contents;
  return !contents.cut_short && pages >= contents.pages &&
         (clean_pages(segment, pages) != 0 || contents.pages <= tiny_pages);
}

}  // namespace pg_gpu::postgres
