#pragma once

#include <vector>

#include "postgres/common/postgres.h"
#include "postgres/common/role.h"
#include "protocol/messages.h"

extern "C" {
#include "utils/relcache.h"
}

namespace pg_gpu::postgres {

using Columns = std::vector<protocol::ColumnKey>;

// One input of a run: columns of a table, or else rows that the caller sends itself, as AddRows.
struct RunInput {
  Relation table = nullptr;  // Open and locked; null for the caller's rows.
  Columns columns;           // Of the table.
  std::vector<plan::Type> types;
  protocol::Role role = acting_role();  // For whom they are cached.
};

}  // namespace pg_gpu::postgres
