#pragma once

#include <cstdint>

#include "postgres/common/postgres.h"

extern "C" {
#include "utils/relcache.h"
}

namespace pg_gpu::postgres {

// How many of the `wanted` parallel workers may read the table: none, or at least two.
int allowed_workers(Relation table, std::uint64_t wanted);

}  // namespace pg_gpu::postgres
