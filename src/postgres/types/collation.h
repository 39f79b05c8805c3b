#pragma once

#include "postgres/common/postgres.h"

extern "C" {
#include "utils/pg_locale.h"
}

namespace pg_gpu::postgres {

// May raise PostgreSQL's errors.
inline bool orders_bytewise(Oid collation) {
#if PG_VERSION_NUM >= 180000
  return pg_newlocale_from_collation(collation)->collate_is_c;
#else
  return lc_collate_is_c(collation);
#endif
}

}  // namespace pg_gpu::postgres
