#pragma once

// The columns that the server's statements have read on a device, or would have if they had been
// cached. The cache itself cannot tell, since it lacks those that found no room.

#include <cstdint>
#include <vector>

#include "postgres/common/postgres.h"
#include "protocol/messages.h"

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void reserve_workload();
void forget_workload();

struct WantedColumn {
  Oid relation;
  protocol::TableKey table;
  std::uint64_t column;  // As column_id gives it.
  double pages;          // Of the table.
  double estimated_bytes;
};
std::uint64_t column_id(const protocol::ColumnKey& column);

// Whether it has been added for a table of about that size. Its bytes do not matter.
bool is_in_workload(const WantedColumn& column);
void add_to_workload(const WantedColumn& column);
// A column that several roles want is listed for each of them.
std::vector<WantedColumn> columns_of_workload();

}  // namespace pg_gpu::postgres
