#include "postgres/cache/load/load.h"

#include "postgres/cache/load/claim.h"
#include "postgres/cache/load/segment_span.h"
#include "postgres/cache/load/table_supply.h"
#include "postgres/cache/wal/follower.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"

extern "C" {
#include "access/xact.h"
#include "storage/lmgr.h"
}

namespace pg_gpu::postgres {
namespace {

// Under a new snapshot if the transaction allows, since another's load may be too new for the old.
LoadedPages prewarm_segment(Connection& connection, const RunInput& input, std::uint32_t segment) {
  Snapshot snapshot = call_postgres([] { return RegisterSnapshot(GetTransactionSnapshot()); });
  const auto release = [&] { call_postgres([&] { UnregisterSnapshot(snapshot); }); };
  try {
    FixedView view(input.table, snapshot);
    LoadedPages pages =
        load_table(connection, input, view, Loading::prewarm, {segment, UINT32_MAX});
    release();
    return pages;
  } catch (const DeviceFailure&) {
    release();  // The transaction may go on, with a new engine.
    throw;
  }
}

}  // namespace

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
          supply.is_unfinished(), supply.unserved_segments(share)};
}

void load_passed_over(Connection& connection, const RunInput& input, LoadedPages& pages) {
  // Upkeep may claim a segment again between the wait and the load.
  constexpr int most_tries = 8;
  for (int tries = 0; !pages.passed_over.empty() && !pages.is_cache_full;) {
    const std::uint32_t segment = pages.passed_over.back();
    if (++tries > most_tries || !await_claim(table_key(input.table), segment)) return;
    const LoadedPages more = prewarm_segment(connection, input, segment);
    pages.cached += more.cached;
    pages.loaded += more.loaded;
    pages.is_cache_full = more.is_cache_full;
    if (!more.passed_over.empty()) continue;
    pages.passed_over.pop_back();
    tries = 0;
  }
}

}  // namespace pg_gpu::postgres
