#include "postgres/cache/load/table_supply.h"

#include <algorithm>
#include <utility>

#include "column/selection.h"
#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/load/claim.h"
#include "postgres/cache/load/load_progress.h"
#include "postgres/cache/load/segment_span.h"
#include "postgres/cache/scan/placements.h"
#include "postgres/cache/scan/table.h"
#include "postgres/cache/wal/follower.h"
#include "postgres/common/compatibility.h"

namespace pg_gpu::postgres {

namespace {

std::uint32_t pages_served(const SegmentPlan& plan) {
  if (plan.source != PageSource::cache) return 0;
  return plan.cached_pages - protocol::pages_below(plan.use.masked_pages, plan.cached_pages).size();
}

bool is_among(const protocol::ColumnKey& column, const Columns& columns) {
  return std::find(columns.begin(), columns.end(), column) != columns.end();
}

}  // namespace

TableSupply::TableSupply(Connection& connection, std::uint32_t index, const RunInput& input,
                         HeapView& view, Loading loading)
    : connection_(connection),
      index_(index),
      input_(input),
      view_(view),
      loading_(loading),
      table_(RelationGetRelid(input.table)),
      key_(table_key(input.table)),
      wanted_(attribute_set(input.columns)),
      table_pages_(page_count(input.table)),
      span_(segment_span(input.table, input.columns)),
      is_pinned_(placement_of(input.table) == Placement::pinned) {}

protocol::Input TableSupply::split(Share share) {
  const SnapshotBounds& bounds = view_.sight().bounds;
  {
    const LockedDirectory directory;
    directory->follow_engine(connection_.device().token);
    directory->set_pinned(key_, is_pinned_);
    if (loading_ != Loading::upkeep) directory->note_use(key_, input_.role);
    if (const std::uint32_t held = directory->span_of(key_)) span_ = held;
    plans_ = plan_segments(*directory, key_, table_pages_, span_, bounds, loading_);
  }
  protocol::Input opened{.types = input_.types,
                         .table = key_,
                         .columns = input_.columns,
                         .segments = {},
                         // Parallel workers leave the counting to their leader.
                         .counts_as_use = share.count == 1 && loading_ != Loading::upkeep,
                         .displaces = loading_ == Loading::prewarm,
                         .pinned = is_pinned_,
                         .table_segments = segment_count(table_pages_, span_),
                         .role = input_.role,
                         .moment = bounds.earliest_moment()};
  opened.segments.reserve(plans_.size());
  for (SegmentPlan& plan : plans_) {
    if (plan.use.segment % share.count != share.first) plan.source = PageSource::heap;
    if (plan.source == PageSource::cache) opened.segments.push_back(plan.use);
  }
  return opened;
}

void TableSupply::mask_newer_pages(std::span<const protocol::NewerPages> newer) {
  for (const auto& [input, number, pages, unfilled] : newer) {
    if (input != index_) continue;
    SegmentPlan& plan = plans_.at(number);
    protocol::add_pages(plan.use.masked_pages, pages);
    if (!unfilled.empty()) ask_for_patch(plan, unfilled);
  }
}

// The engine masks unfilled pages by itself, so their dirty bits only call upkeep.
void TableSupply::ask_for_patch(const SegmentPlan& plan, const protocol::PageMask& pages) const {
  const LockedDirectory directory;
  Segment* segment = find_descendant(*directory, plan);
  if (segment == nullptr) return;
  for (const std::uint16_t page : protocol::pages_below(pages, segment->contents.pages)) {
    if (segment->current.dirty.contains(page)) continue;
    segment->current.dirty.insert(page);
    if (segment->loading.number != 0) segment->loading.dirty.insert(page);
  }
}

// Null unless the current version is the plan's, or a patch of it.
Segment* TableSupply::find_descendant(const Directory& directory, const SegmentPlan& plan) const {
  Segment* segment = directory.find(key_, plan.use.segment);
  const bool descends = segment != nullptr && segment->current.number >= plan.use.version &&
                        segment->contents.first_version <= plan.use.version;
  return descends ? segment : nullptr;
}

void TableSupply::load(const protocol::InputsOpened& opened) {
  mask_newer_pages(opened.newer);
  std::vector<std::pair<SegmentPlan*, const protocol::MissingSegment*>> due;
  for (const protocol::MissingSegment& lack : opened.missing) {
    if (lack.input != index_) continue;
    SegmentPlan& plan = plans_.at(lack.segment);
    // What the engine has dropped is for a query to ask for again.
    if (loading_ == Loading::upkeep) {
      plan.source = PageSource::heap;
    } else {
      due.emplace_back(&plan, &lack);
    }
  }
  for (SegmentPlan& plan : plans_) {
    if (plan.source == PageSource::load) due.emplace_back(&plan, nullptr);
  }
  std::ranges::sort(due);
  LoadProgress progress(table_, loading_, due.size());
  std::uint64_t pages = 0;
  for (const auto& [plan, lack] : due) pages += plan->pages;
  view_.expect_pages(pages);
  for (const auto& [plan, lack] : due) {
    if (is_cache_full_) {
      plan->source = PageSource::heap;
    } else if (view_.has_done_enough()) {
      leave_for_later(*plan);
    } else {
      load_segment(*plan, lack);
    }
    // Each segment is read while the engine stores the one before, once there has been room for
    // one.
    if (plan == due.front().first) await_stored();
    progress.advance();
  }
  await_stored();
  reader_.reset();
  note_columns_held();
}

void TableSupply::load_segment(SegmentPlan& plan, const protocol::MissingSegment* lack) {
  try {
    if (lack != nullptr) return repair(plan, *lack);
    // Upkeep names all that the engine still holds, which the directory may overstate.
    load_version(
        plan, loading_ == Loading::upkeep ? AttributeSet{} : stored_attributes(plan.use.segment));
  } catch (const NoRoomInTransit&) {
    reader_.reset();
    leave_for_later(plan);
  }
}

void TableSupply::leave_for_later(SegmentPlan& plan) {
  plan.source = PageSource::heap;
  is_unfinished_ = true;
}

// Sessions that add columns at once can each leave the other's out of the directory, and then every
// query would start workers to load them.
void TableSupply::note_columns_held() const {
  const LockedDirectory directory;
  for (const SegmentPlan& plan : plans_) {
    if (plan.source != PageSource::cache) continue;
    if (Segment* segment = find_descendant(*directory, plan))
      segment->contents.attributes |= wanted_;
  }
}

void TableSupply::repair(SegmentPlan& plan, const protocol::MissingSegment& lack) {
  if (loading_ == Loading::never) {
    plan.source = PageSource::heap;
    return;
  }
  const bool may_add = lack.is_version_held && 2 * pages_served(plan) >= plan.cached_pages;
  if (may_add && add_columns(plan, lack.held_columns)) return;
  load_version(plan, attribute_set(lack.held_columns));
}

bool TableSupply::add_columns(SegmentPlan& plan, const Columns& held) {
  Columns lacking = input_.columns;
  std::erase_if(lacking, [&](const protocol::ColumnKey& column) { return is_among(column, held); });
  // Pages that change from here on still show this snapshot the rows that they did.
  SegmentRows rows =
      reader_of(lacking).read(plan.use.segment * span_, plan.cached_pages, plan.use.masked_pages);
  if (rows.contents.cut_short || (!view_.keeps_snapshot() && !mask_changed_pages(plan)))
    return false;
  // The engine would have no row to pad the other pages with.
  if (rows.batch.rows == 0 && !plan.use.masked_pages.empty()) return false;
  store(plan, lacking, rows, true);

  const LockedDirectory directory;
  if (Segment* segment = find_descendant(*directory, plan)) {
    // Other queries' derived columns are not among the held ones.
    AttributeSet& attributes = segment->contents.attributes;
    attributes =
        attributes >> first_derived_bit << first_derived_bit | attribute_set(held) | wanted_;
  }
  return true;
}

// A change that one of the snapshots saw has made its page dirty, or is in a patch, which the
// engine remembers. False if a reload has wiped those traces.
bool TableSupply::mask_changed_pages(SegmentPlan& plan) const {
  follow_wal_for(view_.sight().bounds);
  const LockedDirectory directory;
  const Segment* segment = find_descendant(*directory, plan);
  if (segment == nullptr) return false;
  protocol::add_pages(plan.use.masked_pages, segment->current.dirty.words_below(plan.cached_pages));
  return true;
}

void TableSupply::load_version(SegmentPlan& plan, const AttributeSet& other_attributes) {
  Claim claim(key_, plan.use.segment, span_, plan.use.version, is_pinned_, input_.role);
  if (!claim) {
    plan.source = PageSource::heap;
    return;
  }
  Columns columns = input_.columns;
  const Columns others = stored_columns(view_.sight().table, other_attributes & ~wanted_);
  columns.insert(columns.end(), others.begin(), others.end());
  SegmentRows rows = reader_of(columns).read(plan.use.segment * span_, plan.pages);
  plan.source = PageSource::cache;
  plan.cached_pages = rows.contents.pages;
  plan.use.version = claim.version();
  // This run may use the unsettled pages: it has the snapshot that read them.
  plan.use.masked_pages = rows.partial.words_below(plan.cached_pages);
  store(plan, columns, rows, false);

  PageSet unusable = rows.partial;
  unusable.insert_all(rows.unsettled);
  claim.publish(rows.contents, unusable);
}

SegmentReader& TableSupply::reader_of(const Columns& columns) {
  if (!reader_ || reader_->columns() != columns) {
    reader_ = std::make_unique<SegmentReader>(view_, columns);
  }
  return *reader_;
}

void TableSupply::store(SegmentPlan& plan, const Columns& columns, SegmentRows& rows,
                        bool adds_columns) {
  await_stored();
  unconfirmed_ = &plan;
  // A message counts against no limit, so none is sent that is sure to be refused.
  was_sent_ = column::memory_of(rows.batch) <= connection_.device().cache_allowed;
  if (!was_sent_) return;
  connection_.send(protocol::StoreSegment{.input = index_,
                                          .use = plan.use,
                                          .page_rows = std::move(rows.page_rows),
                                          .columns = columns,
                                          .batch = std::move(rows.batch),
                                          .adds_columns = adds_columns});
}

void TableSupply::await_stored() {
  view_.pause();
  SegmentPlan* plan = std::exchange(unconfirmed_, nullptr);
  if (plan == nullptr) return;
  using enum protocol::SegmentStored::Outcome;
  const auto reply = was_sent_ ? connection_.receive<protocol::SegmentStored>()
                               : protocol::SegmentStored{lacks_room};
  if (reply.outcome == kept) {
    protocol::add_pages(plan->use.masked_pages, reply.masked_pages);
    pages_loaded_ += pages_served(*plan);
    return;
  }
  is_cache_full_ = is_cache_full_ || reply.outcome == lacks_room;
  is_unfinished_ = is_unfinished_ || reply.outcome == lacks_base;
  plan->source = PageSource::heap;
  const LockedDirectory directory;
  if (Segment* segment = directory->find(key_, plan->use.segment))
    segment->contents.attributes &= ~wanted_;
}

AttributeSet TableSupply::stored_attributes(std::uint32_t segment) const {
  const LockedDirectory directory;
  const Segment* found = directory->find(key_, segment);
  // A table that has grown into a new segment will be asked for the same columns there.
  if (found == nullptr && segment > 0) found = directory->find(key_, segment - 1);
  return found != nullptr ? found->contents.attributes : AttributeSet{};
}

std::vector<BlockNumber> TableSupply::unserved_pages() const {
  std::vector<BlockNumber> blocks;
  for (const SegmentPlan& plan : plans_) {
    const BlockNumber first = plan.use.segment * span_;
    const std::uint32_t held =
        plan.source == PageSource::cache ? std::min(plan.cached_pages, plan.pages) : 0;
    for (const std::uint32_t page : protocol::pages_below(plan.use.masked_pages, held))
      blocks.push_back(first + page);
    for (std::uint32_t page = held; page < plan.pages; ++page) blocks.push_back(first + page);
  }
  return blocks;
}

std::vector<std::uint32_t> TableSupply::unserved_segments(Share share) const {
  std::vector<std::uint32_t> segments;
  for (const SegmentPlan& plan : plans_) {
    if (plan.source == PageSource::heap && plan.use.segment % share.count == share.first)
      segments.push_back(plan.use.segment);
  }
  return segments;
}

std::uint64_t TableSupply::pages_cached() const {
  std::uint64_t pages = 0;
  for (const SegmentPlan& plan : plans_) pages += pages_served(plan);
  return pages;
}

}  // namespace pg_gpu::postgres
