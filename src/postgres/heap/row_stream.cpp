#include "postgres/heap/row_stream.h"

#include <algorithm>

#include "postgres/common/guard.h"
#include "postgres/common/scratch_memory.h"

extern "C" {
#include "access/tableam.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
}

namespace pg_gpu::postgres {

namespace {

constexpr std::uint64_t max_batch_rows = std::uint64_t{1} << 19;

// The engine holds two copies of a batch while it arrives, outside its limits.
std::size_t batch_bytes_for(const protocol::DeviceStatus& device) {
  return std::clamp<std::size_t>(device.cache_allowed / 8, 1 << 20, 64 << 20);
}

}  // namespace

RowStream::RowStream(Connection& connection, std::uint32_t input, Relation table,
                     const Columns& columns, Snapshot snapshot)
    : connection_(connection),
      input_(input),
      table_(table),
      snapshot_(snapshot),
      collector_(table, columns),
      batch_bytes_(batch_bytes_for(connection.device())) {}

void RowStream::add_pages(std::span<const BlockNumber> blocks) {
  PageReader reader(table_, snapshot_);
  ScratchMemory memory;
  for (const BlockNumber block : blocks) {
    std::span<const HeapTupleHeader> tuples = reader.read(block);
    while (!tuples.empty()) {
      tuples = tuples.subspan(collector_.append(tuples, batch_bytes_));
      memory.reset();
      flush_if_full();
    }
  }
}

void RowStream::add_whole_table() {
  TupleTableSlot* slot = call_postgres([&] { return table_slot_create(table_, nullptr); });
  TableScanDesc scan =
      call_postgres([&] { return table_beginscan(table_, snapshot_, 0, nullptr); });
  const auto next_row = [&] {
    CHECK_FOR_INTERRUPTS();
    if (!table_scan_getnextslot(scan, ForwardScanDirection, slot)) return false;
    slot_getsomeattrs(slot, collector_.attributes_needed());
    return true;
  };
  const auto end_scan = [&] {
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
  };
  try {
    while (call_postgres(next_row)) {
      const ScratchMemory memory;
      collector_.append(slot->tts_values, slot->tts_isnull);
      flush_if_full();
    }
  } catch (const PostgresError&) {
    throw;
  } catch (...) {
    call_postgres(end_scan);  // No abort follows to release its pins.
    throw;
  }
  call_postgres(end_scan);
}

void RowStream::flush_if_full() {
  if (collector_.rows() >= max_batch_rows || collector_.bytes() >= batch_bytes_) flush();
}

void RowStream::flush() {
  if (collector_.rows() == 0) return;
  connection_.send(protocol::AddRows{.input = input_, .batch = collector_.finish()});
}

}  // namespace pg_gpu::postgres
