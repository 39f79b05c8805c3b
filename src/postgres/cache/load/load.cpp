#include "postgres/cache/load/load.h"

#include "postgres/cache/load/segment_span.h"
#include "postgres/cache/load/table_supply.h"
#include "postgres/cache/wal/follower.h"

extern "C" {
#include "access/xact.h"
#include "storage/lmgr.h"
}

namespace pg_gpu::postgres {

bool may_publish(Relation table) {
  return !TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
         !CheckRelationLockedByMe(table, RowExclusiveLock, /*orstronger=*/true);
}

LoadedPages load_table(Connection& connection, const RunInput& input, HeapView& view,
                       Loading loading, Share share) {
  follow_wal_for(view.sight().bounds);
  if (loading != Loading::upkeep)
    SpanChoice(input.table, input.columns).shorten(connection, input.role);
  TableSupply supply(connection, 0, input, view, loading);
  protocol::OpenInputs request{{supply.split(share)}};
  view.pause();
  supply.load(connection.request<protocol::InputsOpened>(std::move(request)));
  view.pause();
  connection.request<protocol::Done>(protocol::CloseInputs{});
  return {supply.pages_cached(), supply.pages_loaded(), supply.is_cache_full(),
          supply.is_unfinished()};
}

}  // namespace pg_gpu::postgres
