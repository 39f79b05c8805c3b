#include "postgres/heap/load.h"

#include "postgres/heap/follower.h"
#include "postgres/heap/table_supply.h"

extern "C" {
#include "access/xact.h"
}

namespace pg_gpu::postgres {

bool may_publish() { return !TransactionIdIsValid(GetTopTransactionIdIfAny()); }

LoadedPages load_table(Connection& connection, const RunInput& input, Snapshot snapshot,
                       Loading loading, Share share) {
  const SnapshotBounds bounds(snapshot);
  follow_wal_for(bounds);
  TableSupply supply(connection, 0, input, snapshot, bounds, loading);
  const auto opened =
      connection.request<protocol::InputsOpened>(protocol::OpenInputs{{supply.split(share)}});
  supply.load(opened.missing);
  connection.request<protocol::Done>(protocol::CloseInputs{});
  return {supply.pages_cached(), supply.pages_loaded(), supply.is_cache_full()};
}

}  // namespace pg_gpu::postgres
