#pragma once

#include <cstdint>
#include <span>

#include "postgres/heap/page_reader.h"
#include "postgres/heap/row_collector.h"
#include "postgres/link/connection.h"

namespace pg_gpu::postgres {

// Sends rows of a table to the engine for one run alone, in batches of bounded size.
class RowStream {
 public:
  RowStream(Connection& connection, std::uint32_t input, Relation table, const Columns& columns,
            Snapshot snapshot);

  // For a heap table.
  void add_pages(std::span<const BlockNumber> blocks);

  // For any table, through its access method.
  void add_whole_table();

  // Sends what is left.
  void flush();

 private:
  void flush_if_full();

  Connection& connection_;
  std::uint32_t input_;
  Relation table_;
  Snapshot snapshot_;
  RowCollector collector_;
  std::size_t batch_bytes_;
};

}  // namespace pg_gpu::postgres
