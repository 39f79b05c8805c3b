#include "postgres/cache/scan/segment_reader.h"

#include <algorithm>
#include <utility>

#include "postgres/cache/scan/table.h"
#include "postgres/common/scratch_memory.h"

namespace pg_gpu::postgres {

namespace {

// Reached only by toasted values, by very many columns of NULLs and defaults, or in a small cgroup.
std::size_t segment_byte_limit() {
  return std::min(std::uint64_t{256} << 20, most_segment_bytes_in_transit());
}

void note_unsettled(SegmentRows& rows, std::uint32_t page, WideXid writer) {
  Contents& contents = rows.contents;
  contents.oldest_unsettled =
      rows.unsettled.size() == 0 ? writer : std::min(contents.oldest_unsettled, writer);
  rows.unsettled.insert(page);
  ++contents.unsettled_pages;
}

}  // namespace

SegmentReader::SegmentReader(HeapView& view, Columns columns)
    : columns_(std::move(columns)),
      view_(view),
      page_reader_(view.sight().table, view.sight().snapshot),
      collector_(view.sight().table, columns_) {}

SegmentRows SegmentReader::read(std::uint32_t segment, std::uint32_t pages) {
  const std::size_t max_segment_bytes = segment_byte_limit();
  SegmentRows rows;
  ScratchMemory memory;
  WideXid newest_writer = 0;
  std::uint32_t page = 0;
  for (; page < pages && collector_.bytes() < max_segment_bytes; ++page) {
    view_.turn_page();
    const HeapView::Sight& sight = view_.sight();
    page_reader_.go_on_with(sight.table, sight.snapshot);
    const std::span<const HeapTupleHeader> tuples =
        page_reader_.read(segment * segment_pages + page);
    const PageWriters writers = page_reader_.writers(sight.bounds);
    if (writers.oldest_unfinished) {
      note_unsettled(rows, page, *writers.oldest_unfinished);
    } else {
      newest_writer = std::max(newest_writer, writers.newest_finished);
    }
    const std::size_t taken = collector_.append(tuples, max_segment_bytes);
    if (taken < tuples.size()) rows.partial.insert(page);
    rows.page_rows.push_back(static_cast<std::uint16_t>(taken));
    memory.reset();
    lease_.reach(collector_.bytes());
  }
  rows.batch = collector_.finish();
  rows.contents.pages = page;
  rows.contents.cut_short = page < pages || rows.partial.size() > 0;
  // What is running for the last snapshot had finished for none before it.
  rows.contents.horizon = Horizon(newest_writer, view_.sight().bounds);
  rows.contents.attributes = attribute_set(columns_);
  return rows;
}

}  // namespace pg_gpu::postgres
