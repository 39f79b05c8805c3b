#include "postgres/cache/wal/wal_record.h"

#include <cstring>

#include "postgres/cache/directory/segment_plan.h"
#include "postgres/common/compatibility.h"

extern "C" {
#include "access/heapam_xlog.h"
#include "access/xlogreader.h"
#include "catalog/pg_control.h"
}

namespace pg_gpu::postgres {

namespace {

// Pruning and freezing. PostgreSQL 17 renamed these three and kept their numbers.
constexpr std::uint8_t first_heap2_cleanup = 0x10;
constexpr std::uint8_t last_heap2_cleanup = 0x30;

// From PostgreSQL 19 on, the records of pruning set the visibility map.
bool sets_visibility_map([[maybe_unused]] std::uint8_t heap2_operation) {
#if PG_VERSION_NUM >= 190000
  return false;
#else
  return heap2_operation == XLOG_HEAP2_VISIBLE;
#endif
}

std::uint8_t info_of(XLogReaderState* record) { return XLogRecGetInfo(record) & ~XLR_INFO_MASK; }

template <typename Data>
Data data_of(XLogReaderState* record) {
  Data data;
  std::memcpy(&data, XLogRecGetData(record), sizeof(Data));
  return data;
}

// Whether every snapshot sees the same rows after the record as before. An unknown one may not.
bool leaves_rows_alone(XLogReaderState* record) {
  const std::uint8_t operation = info_of(record) & XLOG_HEAP_OPMASK;
  switch (XLogRecGetRmid(record)) {
    case RM_XLOG_ID: return info_of(record) == XLOG_FPI_FOR_HINT;
    case RM_HEAP_ID: return operation == XLOG_HEAP_LOCK;
    case RM_HEAP2_ID:
      return sets_visibility_map(operation) || operation == XLOG_HEAP2_LOCK_UPDATED ||
             (operation >= first_heap2_cleanup && operation <= last_heap2_cleanup);
    default: return false;
  }
}

void mark_dirty(Segment& segment, std::uint32_t begin, std::uint32_t end, XLogRecPtr record_end) {
  for (Version* version : {&segment.current, &segment.loading}) {
    if (version->number != 0 && record_end > version->loaded_at) {
      version->dirty.insert_range(begin, end);
    }
  }
}

void apply_block_references(XLogReaderState* record, Directory& directory) {
  for (int id = 0; id <= XLogRecMaxBlockId(record); ++id) {
    FileLocator file;
    ForkNumber fork = InvalidForkNumber;
    BlockNumber block = 0;
    if (!XLogRecGetBlockTagExtended(record, id, &file, &fork, &block, nullptr)) continue;
    if (fork != MAIN_FORKNUM) continue;
    const std::uint32_t span = directory.span_of(table_key(file));
    if (span == 0) continue;
    const std::uint32_t number = block / span;
    if (Segment* segment = directory.find(table_key(file), number)) {
      const std::uint32_t page = block % span;
      mark_dirty(*segment, page, page + 1, record->EndRecPtr);
    } else if (Segment* last = number > 0 ? directory.find(table_key(file), number - 1) : nullptr) {
      last->is_outgrown = true;
    }
  }
}

void apply_truncation(XLogReaderState* record, Directory& directory) {
  const auto truncation = data_of<xl_smgr_truncate>(record);
  if ((truncation.flags & SMGR_TRUNCATE_HEAP) == 0) return;
  const protocol::TableKey table = table_key(file_of(truncation));
  const std::uint32_t span = directory.span_of(table);
  if (span == 0) return;
  directory.drop_segments_from(table, segment_count(truncation.blkno, span));
  if (Segment* last = directory.find(table, truncation.blkno / span)) {
    mark_dirty(*last, truncation.blkno % span, span, record->EndRecPtr);
  } else if (Segment* first = directory.find(table, 0)) {
    first->is_outgrown = true;  // So that upkeep tells the engine of the new size.
  }
}

// A new file may bear the number of one that was cached.
void apply_creation(XLogReaderState* record, Directory& directory) {
  const auto creation = data_of<xl_smgr_create>(record);
  if (creation.forkNum == MAIN_FORKNUM) directory.drop_table(table_key(file_of(creation)));
}

// Only the commit record tells of the files that DROP, TRUNCATE and rewrites delete.
void apply_transaction_end(XLogReaderState* record, Directory& directory) {
  const std::uint8_t operation = info_of(record) & XLOG_XACT_OPMASK;
  if (operation != XLOG_XACT_COMMIT && operation != XLOG_XACT_COMMIT_PREPARED) return;
  xl_xact_parsed_commit commit;
  ParseCommitRecord(XLogRecGetInfo(record),
                    reinterpret_cast<xl_xact_commit*>(XLogRecGetData(record)), &commit);
  for (const FileLocator& file : deleted_files(commit)) directory.drop_table(table_key(file));
}

}  // namespace

void apply_wal_record(XLogReaderState* record, Directory& directory) {
  if (!leaves_rows_alone(record)) apply_block_references(record, directory);
  switch (XLogRecGetRmid(record)) {
    case RM_SMGR_ID:
      if (info_of(record) == XLOG_SMGR_TRUNCATE) apply_truncation(record, directory);
      if (info_of(record) == XLOG_SMGR_CREATE) apply_creation(record, directory);
      break;
    case RM_XACT_ID: apply_transaction_end(record, directory); break;
    // Each begins with the database's OID. A database can leave its tablespace and come back.
    case RM_DBASE_ID: directory.drop_database(data_of<Oid>(record)); break;
    default: break;
  }
}

}  // namespace pg_gpu::postgres
