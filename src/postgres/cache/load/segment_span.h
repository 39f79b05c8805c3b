#pragma once

// How many pages a table's segments span. A page has only the pointers to large vectors, and so may
// stand for far more than its own bytes. But short segments use up the directory, and a new span
// costs the table its cache. So a table keeps its span unless the vectors that are wanted do not
// fit.

#include <cstdint>

#include "postgres/cache/directory/directory.h"
#include "postgres/cache/scan/run_input.h"
#include "postgres/engine_client/connection.h"

namespace pg_gpu::postgres {

class SpanChoice {
 public:
  // Measures the table if the columns have large vectors. Throws PostgresError.
  SpanChoice(Relation table, const Columns& columns);

  // The span with which to load the columns. It is never longer than the one that the table has.
  std::uint32_t in(const Directory& directory) const;

  // Drops the table's segments if they are too long, so that all loads from now on make shorter
  // ones, and returns whether it did. Only for those who may publish.
  bool shorten(const Connection& connection, protocol::Role role) const;

 private:
  protocol::TableKey table_;
  AttributeSet vectors_;
  std::uint32_t pages_ = 0;
  std::uint64_t usual_page_bytes_ = 0;    // Out of line, of all columns.
  std::uint64_t densest_page_bytes_ = 0;  // If it has only pointers to these vectors.
};

std::uint32_t segment_span(Relation table, const Columns& columns);

}  // namespace pg_gpu::postgres
