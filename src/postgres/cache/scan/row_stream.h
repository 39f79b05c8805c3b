#pragma once

// Rows of a table that go to the engine for one run alone, in batches of bounded size.

#include <cstdint>
#include <functional>
#include <span>

#include "postgres/cache/scan/page_reader.h"
#include "postgres/cache/scan/row_collector.h"
#include "postgres/engine_client/connection.h"

namespace pg_gpu::postgres {

// What the engine may hold of a batch while it arrives, outside its limits.
protocol::BatchSize largest_batch(const protocol::DeviceStatus& device);

// Some pages of a heap table.
class RowStream {
 public:
  struct Pages {
    std::span<const BlockNumber> blocks;
    std::size_t rows_read = 0;  // Of the first. A snapshot always sees a page's rows in one order.
  };
  // Gives the next few, and none at the end.
  using TakePages = std::function<Pages()>;

  RowStream(Relation table, const Columns& columns, Snapshot snapshot, TakePages take_pages);

  // Has no rows only at the end.
  column::Batch next(protocol::BatchSize size);
  const Pages& unread() const { return pages_; }  // Of those that it has taken.

  void learn_from(const column::Batch& last) { collector_.learn_from(last); }

 private:
  RowCollector collector_;
  PageReader reader_;
  TakePages take_pages_;
  Pages pages_;
  std::span<const HeapTupleHeader> tuples_;  // What is left of the first, once that is read.
};

// Sends all of a table through its access method, which alone can tell that a snapshot is too old.
void send_whole_table(Connection& connection, std::uint32_t number, const RunInput& input,
                      Snapshot snapshot);

}  // namespace pg_gpu::postgres
