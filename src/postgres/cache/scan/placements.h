#pragma once

// What the administrator has said about tables, in gpu.placements.

#include <cstdint>

#include "postgres/common/postgres.h"

extern "C" {
#include "utils/relcache.h"
}

namespace pg_gpu::postgres {

enum class Placement : std::uint8_t { automatic, pinned, excluded, native };

// A partition has that of its nearest ancestor, unless it has its own. Throws PostgresError.
Placement placement_of(Relation table);

// Whether a statement that reads the table stays native. Raises errors.
bool is_kept_native(Oid table);

// `name` is a text. It takes the right to write gpu.placements, and raises errors.
void store_placement(Oid table, Datum name);

}  // namespace pg_gpu::postgres
