#pragma once

// Rows of a table that go to the engine for one run alone, in batches of bounded size.

#include <cstdint>
#include <span>
#include <vector>

#include "postgres/heap/page_reader.h"
#include "postgres/heap/row_collector.h"
#include "postgres/link/connection.h"

namespace pg_gpu::postgres {

// What the engine may hold of a batch while it arrives, outside its limits.
protocol::BatchSize largest_batch(const protocol::DeviceStatus& device);

// Some pages of a heap table.
class RowStream {
 public:
  RowStream(Relation table, const Columns& columns, Snapshot snapshot,
            std::vector<BlockNumber> blocks);

  // Has no rows only at the end.
  column::Batch next(protocol::BatchSize size);
  bool is_at_end() const { return pages_read_ == blocks_.size() && tuples_.empty(); }
  std::size_t pages_read() const { return pages_read_; }

  void learn_from(const column::Batch& last) { collector_.learn_from(last); }

 private:
  RowCollector collector_;
  PageReader reader_;
  std::vector<BlockNumber> blocks_;
  std::size_t pages_read_ = 0;
  std::span<const HeapTupleHeader> tuples_;  // What is left of the last page.
};

// Sends all of a table of any kind, through its access method.
void send_whole_table(Connection& connection, std::uint32_t number, const RunInput& input,
                      Snapshot snapshot);

}  // namespace pg_gpu::postgres
