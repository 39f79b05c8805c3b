#pragma once

#include "postgres/common/postgres.h"

namespace pg_gpu::postgres {

// Has the commands that need a database to themselves call `clear` with it first.
void before_database_commands(void (*clear)(Oid database));

}  // namespace pg_gpu::postgres
