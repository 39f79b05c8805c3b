#include "postgres/cache/maintenance/background_view.h"

#include <algorithm>

#include "postgres/cache/maintenance/watchdog.h"
#include "postgres/common/guard.h"

extern "C" {
#include "access/relation.h"
#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
}

namespace pg_gpu::postgres {
namespace {

// For catalogs, and for pages that are dearer than the rest.
constexpr double head_start_ms = 250;

}  // namespace

BackgroundView::BackgroundView(Oid table, Pace pace)
    : table_(table), pace_(pace), started_ms_(processor_ms()) {}

const HeapView::Sight& BackgroundView::sight() {
  if (sight_) return *sight_;
  watch_snapshot(true);
  Relation table = call_postgres([&] {
    PushActiveSnapshot(GetTransactionSnapshot());
    return relation_open(table_, AccessShareLock);
  });
  return sight_.emplace(table, GetActiveSnapshot(), SnapshotBounds(GetActiveSnapshot()));
}

void BackgroundView::expect_pages(std::uint64_t pages) {
  pages_ = static_cast<double>(std::max<std::uint64_t>(pages, 1));
  pace_.page_ms = std::min(pace_.page_ms, pace_.total_ms / pages_);
}

void BackgroundView::turn_page() {
  const double allowed_ms = std::min(head_start_ms + ++pages_read_ * pace_.page_ms, pace_.total_ms);
  watch_processor(started_ms_ + allowed_ms);
  if (is_snapshot_in_the_way()) pause();
}

// Those who wait for a snapshot wait for the end of its transaction. The next one begins at once,
// since only its abort would let go of the session's lock if the worker were terminated.
void BackgroundView::pause() {
  if (!sight_) return;
  MemoryContext caller_memory = CurrentMemoryContext;
  call_postgres([&] {
    relation_close(sight_->table, NoLock);
    PopActiveSnapshot();
    CommitTransactionCommand();
    MemoryContextSwitchTo(TopMemoryContext);
    StartTransactionCommand();
  });
  MemoryContextSwitchTo(caller_memory);
  sight_.reset();
  watch_snapshot(false);
}

double BackgroundView::spent_ms() const { return processor_ms() - started_ms_; }

double BackgroundView::projected_ms() const {
  return spent_ms() * std::max(pages_ / std::max(pages_read_, 1.0), 1.0);
}

}  // namespace pg_gpu::postgres
