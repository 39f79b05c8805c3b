#include "postgres/cache/wal/follower.h"

#include <algorithm>
#include <cassert>
#include <optional>
#include <string>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/wal/wal_record.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"
#include "postgres/common/scratch_memory.h"

extern "C" {
#include "access/clog.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "utils/wait_event.h"
}

namespace pg_gpu::postgres {

namespace {

// The directory is locked, and a cancel waits, for this much WAL at a time.
constexpr XLogRecPtr step_bytes = XLogRecPtr{1024} * 1024;

// The commit log keeps the position of the last asynchronous commit for each group of xids.
constexpr WideXid xids_per_group = 32;
constexpr WideXid max_groups_searched = 256;

XLogRecPtr readable_end() {
  return RecoveryInProgress() ? GetXLogReplayRecPtr(nullptr) : GetFlushRecPtr(nullptr);
}

// A record that ends with its page is followed by the next one's header.
XLogRecPtr past_page_header(XLogRecPtr position) {
  if (position % XLOG_BLCKSZ != 0) return position;
  const bool starts_segment = XLogSegmentOffset(position, wal_segment_size) == 0;
  return position + (starts_segment ? SizeOfXLogLongPHD : SizeOfXLogShortPHD);
}

// Returns why the WAL could not be read, or null. May also raise.
const char* read_records(XLogReaderState* reader, Directory& directory, XLogRecPtr target) {
  WalProgress& wal = directory.wal();
  const XLogRecPtr stop = std::min(target, wal.next_record + step_bytes);
  XLogBeginRead(reader, past_page_header(wal.next_record));
  while (wal.next_record < stop) {
    char* complaint = nullptr;
    if (XLogReadRecord(reader, &complaint) == nullptr) {
      if (!static_cast<ReadLocalXLogPageNoWaitPrivate*>(reader->private_data)->end_of_wal) {
        return complaint != nullptr ? complaint : "invalid record";
      }
      // A flush can end inside a record, which then is nothing that a snapshot sees.
      wal.looked_to = target;
      return nullptr;
    }
    apply_wal_record(reader, directory);
    assert(reader->EndRecPtr > wal.next_record);
    wal.next_record = reader->EndRecPtr;
    wal.looked_to = std::max(wal.looked_to, wal.next_record);
  }
  return nullptr;
}

// Returns why the WAL could not be read, if so. The reader lives for one step, so that no idle
// backend keeps a WAL file open.
std::optional<std::string> take_step(Directory& directory, XLogRecPtr target) {
  XLogReaderRoutine routine{.page_read = read_local_xlog_page_no_wait,
                            .segment_open = wal_segment_open,
                            .segment_close = wal_segment_close};
  ReadLocalXLogPageNoWaitPrivate state{};
  XLogReaderState* reader = XLogReaderAllocate(wal_segment_size, nullptr, &routine, &state);
  if (reader == nullptr) return "out of memory";

  const std::uint32_t holdoffs = InterruptHoldoffCount;
  const char* complaint = nullptr;
  try {
    complaint = call_postgres([&] { return read_records(reader, directory, target); });
  } catch (const PostgresError& error) {
    // A missing file is an ERROR. Reading takes no lock or pin, so no abort is needed, and with
    // interrupts held off this is no cancel. Raising it forgot that they are held off.
    InterruptHoldoffCount = holdoffs;
    pgstat_report_wait_end();
    complaint = error.data->message;
  }
  std::optional<std::string> failure;
  if (complaint != nullptr) failure = complaint;
  XLogReaderFree(reader);
  return failure;
}

void report_lost_wal(const std::string& reason) {
  call_postgres([&] {
    ereport(LOG, errmsg("pg_gpu emptied its cache because it could not read the WAL"),
            errdetail_internal("%s", reason.c_str()),
            errhint("Set wal_keep_size to 64MB or more."));
  });
}

// The WAL is readable up to `target`.
void follow_to(XLogRecPtr target) {
  for (;;) {
    std::optional<std::string> failure;
    {
      const ScratchMemory memory;
      const LockedDirectory directory;
      if (directory->empty() || directory->wal().looked_to >= target) return;
      failure = take_step(*directory, target);
      if (failure) directory->drop_all();
    }
    if (failure) report_lost_wal(*failure);
    check_for_interrupts();
  }
}

// A position past the commit of every transaction from `begin` to `end` that has committed, if that
// is quick to find. Synchronous commits are flushed already, so mostly this spares a flush.
std::optional<XLogRecPtr> end_of_commits(WideXid begin, WideXid end) {
  const bool same_epoch = begin >> 32 == end >> 32;
  if (begin == 0 || !same_epoch || begin + max_groups_searched * xids_per_group < end) return {};
  return call_postgres([&]() -> std::optional<XLogRecPtr> {
    XLogRecPtr newest = 0;
    LWLockAcquire(XactTruncationLock, LW_SHARED);
    const bool in_clog = !TransactionIdPrecedes(begin, oldest_xid_in_clog());
    for (WideXid xid = begin; in_clog && xid < end; xid += xids_per_group - xid % xids_per_group) {
      XLogRecPtr group_end = 0;
      TransactionIdGetStatus(xid, &group_end);
      newest = std::max(newest, group_end);
    }
    LWLockRelease(XactTruncationLock);
    if (!in_clog) return {};
    // Last, because a page that leaves the commit log's buffers forgets its positions once flushed.
    return std::max(newest, GetFlushRecPtr(nullptr));
  });
}

// Flushes the WAL past all that the snapshot sees, and returns how far that is.
XLogRecPtr flush_for(const SnapshotBounds& snapshot, WideXid commits_seen_below) {
  if (RecoveryInProgress()) return GetXLogReplayRecPtr(nullptr);
  XLogRecPtr target = end_of_wal();
  if (target <= GetFlushRecPtr(nullptr)) return target;
  const bool sees_own_writes = TransactionIdIsValid(GetTopTransactionIdIfAny());
  if (!sees_own_writes)
    target = end_of_commits(commits_seen_below, snapshot.xmax()).value_or(target);
  call_postgres([&] { XLogFlush(target); });
  return target;
}

}  // namespace

XLogRecPtr end_of_wal() {
  if (RecoveryInProgress()) return GetXLogReplayRecPtr(nullptr);
  // This is where the next record will begin, which may be past a page header yet to be written.
  const XLogRecPtr next = GetXLogInsertRecPtr();
  if (XLogSegmentOffset(next, wal_segment_size) == SizeOfXLogLongPHD) {
    return next - SizeOfXLogLongPHD;
  }
  return next % XLOG_BLCKSZ == SizeOfXLogShortPHD ? next - SizeOfXLogShortPHD : next;
}

void start_following(Directory& directory, XLogRecPtr position) {
  WalProgress& wal = directory.wal();
  wal.next_record = position;
  wal.looked_to = position;
  if (wal.worker != nullptr) SetLatch(wal.worker);
}

void follow_wal_for(const SnapshotBounds& snapshot) {
  WalProgress before;
  {
    const LockedDirectory directory;
    // Whatever is loaded from now on is read after the changes that the snapshot sees.
    if (directory->empty()) return;
    before = directory->wal();
  }
  const XLogRecPtr target = flush_for(snapshot, before.commits_seen_below);
  if (before.looked_to < target) follow_to(target);
  if (before.commits_seen_below < snapshot.xmin()) {
    const LockedDirectory directory;
    WalProgress& wal = directory->wal();
    wal.commits_seen_below = std::max(wal.commits_seen_below, snapshot.xmin());
  }
}

void follow_flushed_wal() { follow_to(readable_end()); }

}  // namespace pg_gpu::postgres
