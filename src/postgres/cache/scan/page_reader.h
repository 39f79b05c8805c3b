#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "postgres/cache/directory/horizon.h"
#include "postgres/common/postgres.h"

extern "C" {
#include "access/htup_details.h"
#include "storage/bufmgr.h"
#include "utils/relcache.h"
}

namespace pg_gpu::postgres {

// The transactions that inserted, updated or deleted the tuples of a page, visible or not.
struct PageWriters {
  WideXid newest_finished = 0;
  // If there is one, the page is unsettled: later snapshots may see other rows with no more WAL
  // for the page.
  std::optional<WideXid> oldest_unfinished;
};

// Reads heap pages under a snapshot. It works on a copy of each, so that no lock or pin is held
// while values are detoasted or sent.
class PageReader {
 public:
  PageReader(Relation table, Snapshot snapshot);
  PageReader(const PageReader&) = delete;
  PageReader& operator=(const PageReader&) = delete;
  ~PageReader();

  void go_on_with(Relation table, Snapshot snapshot) {
    table_ = table;
    snapshot_ = snapshot;
  }

  // The visible tuples in the order of their offsets, until the next call. Each one's `t_ctid` is
  // its own place, even if it has been updated.
  std::span<const HeapTupleHeader> read(BlockNumber block);

  // Of the page last read.
  PageWriters writers(const SnapshotBounds& bounds);

 private:
  void copy_visible_tuples(BlockNumber block);

  Relation table_;
  Snapshot snapshot_;
  BufferAccessStrategy strategy_;
  PGAlignedBlock copy_{};
  std::array<HeapTupleHeader, MaxHeapTuplesPerPage> visible_{};
  std::size_t visible_count_ = 0;
};

}  // namespace pg_gpu::postgres
