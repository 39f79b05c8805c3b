#pragma once

#include <cstdint>

#include "postgres/executor/pruning.h"

namespace pg_gpu::postgres {

// For a scan, whose input is `input`. Throws PostgresError.
List* pruning_test(std::uint32_t input, Oid table, const Scan& scan);

}  // namespace pg_gpu::postgres
