#pragma once

// Nobody waits for a background load: like autovacuum, it ends when it is in someone's way.

#include "postgres/common/postgres.h"

namespace pg_gpu::postgres {

// From now on, this worker is cancelled soon after a process begins to wait for a lock that a
// reader of the table keeps from it, or after `is_told_to` is set.
void give_way_on(Oid table, const volatile bool& is_told_to);
bool is_giving_way();

// Has the commands that need a database to themselves call `clear` with it first.
void before_database_commands(void (*clear)(Oid database));

}  // namespace pg_gpu::postgres
