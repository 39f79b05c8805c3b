#include "postgres/cache/load/patch.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "column/selection.h"
#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/directory/staleness.h"
#include "postgres/cache/load/claim.h"
#include "postgres/cache/load/load_progress.h"
#include "postgres/cache/scan/segment_reader.h"
#include "postgres/cache/scan/table.h"
#include "postgres/common/compatibility.h"

namespace pg_gpu::postgres {
namespace {

// A message's patches stay unpublished until the last of them is made.
constexpr std::size_t most_patches_together = 64;
constexpr std::uint64_t most_bytes_together = 512 << 10;

class Patcher {
 public:
  Patcher(Connection& connection, const RunInput& input, HeapView& view)
      : connection_(connection),
        input_(input),
        view_(view),
        table_(RelationGetRelid(input.table)),
        key_(table_key(input.table)) {}

  PatchedTable patch(std::span<const protocol::CachedColumn> held, bool is_thorough) && {
    const std::vector<std::uint32_t> due = sort_out_segments(is_thorough);
    if (due.empty()) return outcome_;
    sort_out_columns(held);
    LoadProgress progress(table_, Loading::upkeep, due.size());
    for (const std::uint32_t segment : due) {
      outcome_.is_unfinished = view_.has_done_enough();
      if (outcome_.is_unfinished) break;
      try {
        read_patch(segment);
      } catch (const NoRoomInTransit&) {
        outcome_.is_unfinished = true;
        break;
      }
      if (unsent_.size() >= most_patches_together || unsent_bytes_ >= most_bytes_together) send();
      progress.advance();
    }
    send();
    return outcome_;
  }

 private:
  struct Unsent {
    std::unique_ptr<Claim> claim;
    Contents contents;
    PageSet unsettled;
  };

  // Marks those that must be reloaded, and returns those that are to be patched. The ones that have
  // waited longest come first, in case there is no time for all.
  std::vector<std::uint32_t> sort_out_segments(bool is_thorough) {
    const HeapView::Sight& sight = view_.sight();
    const std::uint32_t table_pages = page_count(sight.table);
    const bool on_gpu = connection_.device().kind == "cuda";
    std::map<std::uint64_t, std::uint32_t> by_version;
    std::uint64_t dirty_pages = 0;
    const LockedDirectory directory;
    directory->follow_engine(connection_.device().token);
    for (const auto& [table, number, segment] : directory->entries_of(key_)) {
      const std::uint32_t pages = pages_in_segment(number, segment->span, table_pages);
      if (is_worth_upkeep(*segment, pages, sight.bounds, is_thorough, on_gpu)) {
        segment->needs_reload = segment->needs_reload || !is_worth_patching(*segment, pages);
        if (!segment->needs_reload) by_version[segment->current.number] = number;
        dirty_pages += segment->current.dirty.size();
      }
      outcome_.needs_load = outcome_.needs_load || segment->needs_reload || segment->is_outgrown;
    }
    view_.expect_pages(dirty_pages);
    std::vector<std::uint32_t> due;
    due.reserve(by_version.size());
    for (const auto& [version, number] : by_version) due.push_back(number);
    return due;
  }

  void sort_out_columns(std::span<const protocol::CachedColumn> held) {
    for (const protocol::CachedColumn& column : held) {
      const bool is_kept = std::ranges::count(input_.columns, column.column) != 0;
      for (const protocol::SegmentUse& use : column.segments)
        (is_kept ? held_ : shed_)[use.segment].push_back(column.column);
    }
  }

  void read_patch(std::uint32_t segment) {
    auto claim = std::make_unique<Claim>(Claim::ToPatch{}, key_, segment);
    if (!*claim) return;
    const auto& [base, base_contents] = claim->base();
    // After the claim, so that it has all pages whose changes the base's bits have.
    const std::uint32_t pages =
        pages_in_segment(segment, claim->span(), page_count(view_.sight().table));
    if (pages < base_contents.pages) return ask_for_reload(segment);
    PageSet stale = base.dirty;
    stale.insert_range(base_contents.pages, pages);

    const Columns& columns = held_[segment];
    if (!reader_ || reader_->columns() != columns)
      reader_ = std::make_unique<SegmentReader>(view_, columns);
    SegmentRows rows = reader_->read_settled(segment * claim->span(), stale.below(pages));
    if (rows.contents.cut_short) return ask_for_reload(segment);
    Contents contents = base_contents;
    contents.unsettled_pages = rows.contents.unsettled_pages;
    contents.oldest_unsettled = rows.contents.oldest_unsettled;
    contents.read_at = rows.contents.read_at;
    if (rows.pages.empty()) return claim->keep_base(contents, rows.unsettled);

    contents.pages = pages;
    contents.attributes = rows.contents.attributes;
    unsent_bytes_ += column::memory_of(rows.batch);
    message_.patches.push_back({key_, segment, base.number, claim->version(),
                                view_.sight().bounds.latest_moment(), pages, std::move(rows.pages),
                                std::move(rows.page_rows), columns, std::move(rows.batch),
                                shed_[segment], segment_byte_limit()});
    unsent_.push_back({std::move(claim), contents, rows.unsettled});
  }

  void send() {
    if (unsent_.empty()) return;
    view_.pause();
    const protocol::Message sent = std::exchange(message_, {});
    const auto reply = connection_.request<protocol::SegmentsPatched>(sent);
    for (std::size_t i = 0; i < unsent_.size(); ++i)
      conclude(std::get<protocol::PatchSegments>(sent).patches[i], unsent_[i],
               reply.outcomes.at(i));
    unsent_.clear();
    unsent_bytes_ = 0;
  }

  void conclude(const protocol::PatchSegment& patch, const Unsent& made,
                protocol::SegmentPatched reply) {
    using enum protocol::SegmentPatched::Outcome;
    // A load is published while it is still on its way to the engine.
    const bool may_be_on_its_way =
        made.contents.read_at < made.claim->base().second.read_at + std::chrono::seconds(1);
    if (reply.outcome == has_more_columns || (reply.outcome == lacks_base && may_be_on_its_way))
      return;
    if (reply.outcome != kept) return ask_for_reload(patch.segment);
    made.claim->publish(made.contents, made.unsettled);
    outcome_.pages += patch.pages.size();
    outcome_.needs_load = outcome_.needs_load || reply.changes_form;
  }

  void ask_for_reload(std::uint32_t number) {
    outcome_.needs_load = true;
    const LockedDirectory directory;
    if (Segment* segment = directory->find(key_, number)) segment->needs_reload = true;
  }

  Connection& connection_;
  const RunInput& input_;
  HeapView& view_;
  Oid table_;
  protocol::TableKey key_;
  std::map<std::uint32_t, Columns> held_;  // By segment.
  std::map<std::uint32_t, Columns> shed_;
  std::unique_ptr<SegmentReader> reader_;
  protocol::PatchSegments message_;
  std::vector<Unsent> unsent_;  // For each of its patches.
  std::uint64_t unsent_bytes_ = 0;
  PatchedTable outcome_;
};

}  // namespace

PatchedTable patch_table(Connection& connection, const RunInput& input, HeapView& view,
                         std::span<const protocol::CachedColumn> held, bool is_thorough) {
  return Patcher(connection, input, view).patch(held, is_thorough);
}

}  // namespace pg_gpu::postgres
