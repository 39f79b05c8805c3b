#pragma once

#include "postgres/common/postgres.h"

extern "C" {
#include "access/attnum.h"
}

namespace pg_gpu::postgres {

// Whether the current role may read the column in every row, as pg_stats has it. May raise.
bool may_read_whole_column(Oid table, AttrNumber attribute);

// May raise.
bool may_execute(Oid function, Oid role);

// Raises unless the current role owns the relation.
void require_ownership(Oid table);

// As in pg_stat_activity.
bool may_see_all_statistics();
bool may_see_statistics_of(Oid role);

}  // namespace pg_gpu::postgres
