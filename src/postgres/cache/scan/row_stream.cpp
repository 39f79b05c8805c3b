#include "postgres/cache/scan/row_stream.h"

#include <algorithm>
#include <utility>

#include "postgres/common/guard.h"
#include "postgres/common/scratch_memory.h"
#include "postgres/engine_client/transit.h"

extern "C" {
#include "access/tableam.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
}

namespace pg_gpu::postgres {
namespace {

bool is_full(const RowCollector& collector, protocol::BatchSize size) {
  return collector.rows() != 0 &&
         (collector.rows() >= size.rows || collector.bytes() >= size.bytes);
}

}  // namespace

protocol::BatchSize largest_batch(const protocol::DeviceStatus& device) {
  return {.rows = std::uint64_t{1} << 19,
          .bytes = std::min(std::max<std::uint64_t>(device.cache_allowed / 8, 1 << 20),
                            most_batch_bytes_in_transit())};
}

RowStream::RowStream(Relation table, const Columns& columns, Snapshot snapshot,
                     TakePages take_pages)
    : collector_(table, columns), reader_(table, snapshot), take_pages_(std::move(take_pages)) {}

column::Batch RowStream::next(protocol::BatchSize size) {
  ScratchMemory memory;
  while (!is_full(collector_, size)) {
    if (pages_.blocks.empty()) pages_ = take_pages_();
    if (pages_.blocks.empty()) break;
    if (tuples_.empty()) tuples_ = reader_.read(pages_.blocks.front()).subspan(pages_.rows_read);
    const std::size_t rows = collector_.append(tuples_, size.bytes);
    tuples_ = tuples_.subspan(rows);
    pages_.rows_read += rows;
    if (tuples_.empty()) pages_ = {pages_.blocks.subspan(1)};
    memory.reset();
  }
  return collector_.finish();
}

void send_whole_table(Connection& connection, std::uint32_t number, const RunInput& input,
                      Snapshot snapshot) {
  RowCollector collector(input.table, input.columns);
  const protocol::BatchSize size = largest_batch(connection.device());
  const auto flush = [&] { connection.send(protocol::AddRows{number, collector.finish()}); };
  TupleTableSlot* slot = call_postgres([&] { return table_slot_create(input.table, nullptr); });
#if PG_VERSION_NUM >= 190000
  TableScanDesc scan =
      call_postgres([&] { return table_beginscan(input.table, snapshot, 0, nullptr, SO_NONE); });
#else
  TableScanDesc scan =
      call_postgres([&] { return table_beginscan(input.table, snapshot, 0, nullptr); });
#endif
  const auto next_row = [&] {
    CHECK_FOR_INTERRUPTS();
    if (!table_scan_getnextslot(scan, ForwardScanDirection, slot)) return false;
    slot_getsomeattrs(slot, collector.attributes_needed());
    return true;
  };
  const auto end_scan = [&] {
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
  };
  try {
    while (call_postgres(next_row)) {
      const ScratchMemory memory;
      collector.append(slot->tts_values, slot->tts_isnull, slot->tts_tid);
      if (is_full(collector, size)) flush();
    }
  } catch (const PostgresError&) {
    throw;
  } catch (...) {
    call_postgres(end_scan);  // No abort follows to release its pins.
    throw;
  }
  call_postgres(end_scan);
  flush();
}

}  // namespace pg_gpu::postgres
