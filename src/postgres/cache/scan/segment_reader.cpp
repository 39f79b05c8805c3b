#include "postgres/cache/scan/segment_reader.h"

#include <algorithm>
#include <utility>

#include "postgres/cache/scan/table.h"
#include "postgres/common/scratch_memory.h"

namespace pg_gpu::postgres {

namespace {

void note_unsettled(SegmentRows& rows, std::uint32_t page, WideXid writer) {
  Contents& contents = rows.contents;
  contents.oldest_unsettled =
      rows.unsettled.size() == 0 ? writer : std::min(contents.oldest_unsettled, writer);
  rows.unsettled.insert(page);
  ++contents.unsettled_pages;
}

}  // namespace

// Reached only by toasted values, by very many columns of NULLs and defaults, or in a small cgroup.
std::size_t segment_byte_limit() {
  return std::min(std::uint64_t{256} << 20, most_segment_bytes_in_transit());
}

SegmentReader::SegmentReader(HeapView& view, Columns columns)
    : columns_(std::move(columns)),
      view_(view),
      page_reader_(view.sight().table, view.sight().snapshot),
      collector_(view.sight().table, columns_) {}

SegmentRows SegmentReader::read(BlockNumber start, std::uint32_t pages,
                                const protocol::PageMask& skipped) {
  std::vector<std::uint16_t> wanted;
  for (std::uint32_t page = 0; page < pages; ++page) {
    if (!protocol::has_page(skipped, page)) wanted.push_back(page);
  }
  SegmentRows rows = read_pages(start, wanted, true);
  if (rows.contents.cut_short) return rows;
  std::vector<std::uint16_t> page_rows(pages);
  for (std::size_t i = 0; i < rows.pages.size(); ++i) page_rows[rows.pages[i]] = rows.page_rows[i];
  rows.page_rows = std::move(page_rows);
  return rows;
}

SegmentRows SegmentReader::read_settled(BlockNumber start, std::span<const std::uint16_t> pages) {
  return read_pages(start, pages, false);
}

SegmentRows SegmentReader::read_pages(BlockNumber start, std::span<const std::uint16_t> pages,
                                      bool wants_unsettled) {
  const std::size_t max_segment_bytes = segment_byte_limit();
  SegmentRows rows;
  ScratchMemory memory;
  WideXid newest_writer = 0;
  auto next = pages.begin();
  for (; next != pages.end() && collector_.bytes() < max_segment_bytes; ++next) {
    const std::uint16_t page = *next;
    view_.turn_page();
    const HeapView::Sight& sight = view_.sight();
    page_reader_.go_on_with(sight.table, sight.snapshot);
    const std::span<const HeapTupleHeader> tuples = page_reader_.read(start + page);
    const PageWriters writers = page_reader_.writers(sight.bounds);
    if (writers.oldest_unfinished) {
      note_unsettled(rows, page, *writers.oldest_unfinished);
      if (!wants_unsettled) continue;
    } else {
      newest_writer = std::max(newest_writer, writers.newest_finished);
    }
    const std::size_t taken = collector_.append(tuples, max_segment_bytes);
    if (taken < tuples.size()) rows.partial.insert(page);
    rows.pages.push_back(page);
    rows.page_rows.push_back(static_cast<std::uint16_t>(taken));
    memory.reset();
    lease_.reach(collector_.bytes());
  }
  rows.batch = collector_.finish();
  rows.contents.pages = rows.pages.size();
  rows.contents.cut_short = next != pages.end() || rows.partial.size() > 0;
  // What is running for the last snapshot had finished for none before it.
  rows.contents.horizon = Horizon(newest_writer, view_.sight().bounds);
  rows.contents.read_at = std::chrono::steady_clock::now();
  rows.contents.attributes = attribute_set(columns_);
  return rows;
}

}  // namespace pg_gpu::postgres
