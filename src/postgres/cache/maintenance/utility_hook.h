#pragma once

#include "postgres/common/postgres.h"

namespace pg_gpu::postgres {

// Has the commands that need a database to themselves call `clear` with it first, and notes where a
// transaction imports its snapshot.
void install_utility_hook(void (*clear)(Oid database));

}  // namespace pg_gpu::postgres
