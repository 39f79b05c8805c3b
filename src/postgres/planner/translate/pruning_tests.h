#pragma once

#include <cstdint>

#include "postgres/plan_nodes/pruning.h"

namespace pg_gpu::postgres {

// A scan's test, as plan_nodes/pruning.h describes it. Throws PostgresError.
List* pruning_test(std::uint32_t input, Oid table, const Scan& scan);

}  // namespace pg_gpu::postgres
