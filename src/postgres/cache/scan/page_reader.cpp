#include "postgres/cache/scan/page_reader.h"

#include <algorithm>
#include <cstring>

#include "postgres/common/guard.h"

extern "C" {
#include "access/heapam.h"
#include "access/subtrans.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
}

namespace pg_gpu::postgres {

namespace {

HeapTupleHeader tuple_at(Page page, ItemId item) {
  return reinterpret_cast<HeapTupleHeader>(page + ItemIdGetOffset(item));
}

// The transaction that deleted or replaced the tuple. One that only locked it does not count.
TransactionId updater_of(HeapTupleHeader tuple) {
  const std::uint16_t flags = tuple->t_infomask;
  if ((flags & HEAP_XMAX_INVALID) != 0 || HEAP_XMAX_IS_LOCKED_ONLY(flags)) {
    return InvalidTransactionId;
  }
  return HeapTupleHeaderGetUpdateXid(tuple);
}

}  // namespace

PageReader::PageReader(Relation table, Snapshot snapshot)
    : table_(table),
      snapshot_(snapshot),
      strategy_(call_postgres([] { return GetAccessStrategy(BAS_BULKREAD); })) {}

PageReader::~PageReader() { FreeAccessStrategy(strategy_); }

std::span<const HeapTupleHeader> PageReader::read(BlockNumber block) {
  call_postgres([&] { copy_visible_tuples(block); });
  return {visible_.data(), visible_count_};
}

void PageReader::copy_visible_tuples(BlockNumber block) {
  CHECK_FOR_INTERRUPTS();
  const Buffer buffer = ReadBufferExtended(table_, MAIN_FORKNUM, block, RBM_NORMAL, strategy_);
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  Page page = BufferGetPage(buffer);
  std::memcpy(copy_.data, page, BLCKSZ);

  // On a standby the flag may arrive before the commits that it stands for are visible.
  const bool all_visible = PageIsAllVisible(page) && !snapshot_->takenDuringRecovery;
  const OffsetNumber last = PageGetMaxOffsetNumber(page);
  HeapTupleData tuple{};
  tuple.t_tableOid = RelationGetRelid(table_);
  visible_count_ = 0;
  for (OffsetNumber offset = FirstOffsetNumber; offset <= last; ++offset) {
    ItemId item = PageGetItemId(page, offset);
    if (!ItemIdIsNormal(item)) continue;
    if (!all_visible) {
      tuple.t_data = tuple_at(page, item);
      tuple.t_len = ItemIdGetLength(item);
      ItemPointerSet(&tuple.t_self, block, offset);
      if (!HeapTupleSatisfiesVisibility(&tuple, snapshot_, buffer)) continue;
    }
    HeapTupleHeader visible = tuple_at(copy_.data, item);
    ItemPointerSet(&visible->t_ctid, block, offset);
    visible_[visible_count_++] = visible;
  }
  UnlockReleaseBuffer(buffer);
}

PageWriters PageReader::writers(const SnapshotBounds& bounds) {
  PageWriters found;
  TransactionId previous = InvalidTransactionId;
  // Hint bits are no help here: they tell that a transaction has finished, but not for whom.
  const auto note = [&](TransactionId xid) {
    if (xid == previous || !TransactionIdIsNormal(xid)) return;
    previous = xid;
    const WideXid wide = bounds.widen(xid);
    // A snapshot leaves out its own transaction, which need not have kept its lock on the table.
    if (XidInMVCCSnapshot(xid, snapshot_) || TransactionIdIsCurrentTransactionId(xid)) {
      found.oldest_unfinished = std::min(found.oldest_unfinished.value_or(wide), wide);
    } else {
      found.newest_finished = std::max(found.newest_finished, wide);
    }
  };
  call_postgres([&] {
    Page page = copy_.data;
    const OffsetNumber last = PageGetMaxOffsetNumber(page);
    for (OffsetNumber offset = FirstOffsetNumber; offset <= last; ++offset) {
      ItemId item = PageGetItemId(page, offset);
      if (!ItemIdIsNormal(item)) continue;
      HeapTupleHeader tuple = tuple_at(page, item);
      note(HeapTupleHeaderGetXmin(tuple));
      note(updater_of(tuple));
    }
    // Later snapshots will list only its parent as running.
    if (found.oldest_unfinished && !snapshot_->takenDuringRecovery)
      found.oldest_unfinished =
          bounds.widen(SubTransGetTopmostTransaction(*found.oldest_unfinished));
  });
  return found;
}

}  // namespace pg_gpu::postgres
