#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "postgres/cache/directory/segment_plan.h"
#include "postgres/cache/load/supply.h"
#include "postgres/cache/scan/segment_reader.h"

namespace pg_gpu::postgres {

// Brings one cacheable table into a run: `split`, then the OpenInputs that holds what that returns,
// then `load`, and the `unserved_pages` from the heap.
class TableSupply {
 public:
  TableSupply(Connection& connection, std::uint32_t index, const RunInput& input, HeapView& view,
              Loading loading);

  std::uint32_t index() const { return index_; }

  // The follower is up to date for the snapshot. Segments outside `share` are left to the heap.
  protocol::Input split(Share share = {});

  // Caches the segments that are due, and what the engine turned out to lack of the others, until
  // it has no more room.
  void load(const protocol::InputsOpened& opened);

  std::vector<BlockNumber> unserved_pages() const;
  // After `load`: the segments of `share` that are wholly left to the heap.
  std::vector<std::uint32_t> unserved_segments(Share share) const;

  // After `load`: how many pages the run gets from cached segments.
  std::uint64_t pages_cached() const;
  // How many of those were read for it, here or by others.
  std::uint64_t pages_loaded() const { return std::min(pages_loaded_, pages_cached()); }
  void note_loaded(std::uint64_t pages) { pages_loaded_ += pages; }

  bool is_cache_full() const { return is_cache_full_; }

  bool is_unfinished() const { return is_unfinished_; }
  // Leaves out the unserved pages.
  PageCounts counts() const { return {pages_cached() - pages_loaded(), pages_loaded()}; }

 private:
  void mask_newer_pages(std::span<const protocol::NewerPages> newer);
  void load_segment(SegmentPlan& plan, const protocol::MissingSegment* lack);
  void leave_for_later(SegmentPlan& plan);
  void repair(SegmentPlan& plan, const protocol::MissingSegment& lack);
  void note_columns_held() const;
  bool add_columns(SegmentPlan& plan, const Columns& held);
  bool mask_changed_pages(SegmentPlan& plan) const;
  void ask_for_patch(const SegmentPlan& plan, const protocol::PageMask& pages) const;
  Segment* find_descendant(const Directory& directory, const SegmentPlan& plan) const;
  void load_version(SegmentPlan& plan, const AttributeSet& other_attributes);
  SegmentReader& reader_of(const Columns& columns);
  void store(SegmentPlan& plan, const Columns& columns, SegmentRows& rows, bool adds_columns);
  void await_stored();
  AttributeSet stored_attributes(std::uint32_t segment) const;

  Connection& connection_;
  std::uint32_t index_;
  const RunInput& input_;
  HeapView& view_;
  Loading loading_;
  Oid table_;
  protocol::TableKey key_;
  AttributeSet wanted_;
  std::uint32_t table_pages_;
  std::uint32_t span_;
  bool is_pinned_;
  std::vector<SegmentPlan> plans_;
  std::unique_ptr<SegmentReader> reader_;
  std::uint64_t pages_loaded_ = 0;
  SegmentPlan* unconfirmed_ = nullptr;  // Read, and not yet known to be kept.
  bool was_sent_ = false;               // That one.
  bool is_cache_full_ = false;
  bool is_unfinished_ = false;
};

}  // namespace pg_gpu::postgres
