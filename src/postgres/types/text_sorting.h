#pragma once

// Sorts texts by PostgreSQL's own comparison, with parallel workers where they are many.

#include <cstdint>
#include <string>
#include <vector>

#include "postgres/common/postgres.h"

extern "C" {
#include "utils/snapshot.h"
}

namespace pg_gpu::postgres {

// Their numbers, in their order. Workers need some snapshot. Throws PostgresError.
std::vector<std::uint32_t> sort_texts(const std::vector<std::string>& texts, Oid collation,
                                      Snapshot snapshot);

}  // namespace pg_gpu::postgres
