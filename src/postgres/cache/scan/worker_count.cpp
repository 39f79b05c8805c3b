#include "postgres/cache/scan/worker_count.h"

#include <algorithm>

#include "postgres/common/guard.h"
#include "postgres/common/subtransaction.h"

extern "C" {
#include "access/xact.h"
#include "optimizer/cost.h"
#include "utils/guc.h"
#include "utils/rel.h"
}

namespace pg_gpu::postgres {
namespace {

// A worker checks the leader's settings anew, and fails the query if one names an object that is
// gone, or that the present role may not use.
bool workers_can_take_settings() {
  return attempt([] {
    call_postgres([] {
      for (const char* name : {"default_table_access_method", "default_tablespace",
                               "default_text_search_config", "temp_tablespaces"}) {
        set_config_option(name, GetConfigOption(name, false, false), PGC_USERSET, PGC_S_SESSION,
                          GUC_ACTION_SET, /*changeVal=*/false, ERROR, false);
      }
    });
  });
}

}  // namespace

int allowed_workers(Relation table, std::uint64_t wanted) {
  const int own_limit = RelationGetParallelWorkers(table, -1);
  if (own_limit >= 0) wanted = std::min<std::uint64_t>(wanted, own_limit);
  wanted = std::min<std::uint64_t>(wanted, max_parallel_workers_per_gather);
  if (wanted < 2 || RelationUsesLocalBuffers(table)) return 0;
  // In parallel mode, the readers of another table have passed that check.
  return IsInParallelMode() || workers_can_take_settings() ? static_cast<int>(wanted) : 0;
}

}  // namespace pg_gpu::postgres
