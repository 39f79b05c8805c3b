#include "postgres/cache/load/supply.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/load/load.h"
#include "postgres/cache/load/parallel_load.h"
#include "postgres/cache/load/segment_span.h"
#include "postgres/cache/load/table_supply.h"
#include "postgres/cache/scan/row_stream.h"
#include "postgres/cache/scan/table.h"
#include "postgres/cache/scan/unsent_rows.h"
#include "postgres/cache/wal/follower.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/temporary_space.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/monitoring/counters.h"

namespace pg_gpu::postgres {

std::vector<PageCounts> supply_inputs(Connection& connection, std::span<const RunInput> inputs,
                                      Snapshot snapshot, UnsentRows& unsent,
                                      LoadAllowance allowance) {
  const SnapshotBounds bounds(snapshot);
  std::deque<FixedView> views;
  std::vector<TableSupply> cached;
  std::vector<std::uint32_t> streamed;
  protocol::OpenInputs request;
  request.space = temporary_space();
  request.inputs.resize(inputs.size());
  for (std::uint32_t i = 0; i < inputs.size(); ++i) {
    const RunInput& input = inputs[i];
    if (input.table != nullptr && is_cacheable(input.table)) {
      const Loading loading = may_publish(input.table) ? Loading::query : Loading::never;
      if (loading != Loading::never)
        SpanChoice(input.table, input.columns).shorten(connection, input.role);
      const std::uint64_t loaded =
          load_in_parallel(connection, input, snapshot, loading, allowance);
      views.emplace_back(HeapView::Sight{input.table, snapshot, bounds}, allowance);
      cached.emplace_back(connection, i, input, views.back(), loading).note_loaded(loaded);
    } else {
      request.inputs[i].types = input.types;
      if (input.table != nullptr) streamed.push_back(i);
    }
  }

  if (!cached.empty()) follow_wal_for(bounds);
  for (TableSupply& table : cached) request.inputs[table.index()] = table.split();
  const auto opened = connection.request<protocol::InputsOpened>(std::move(request));

  std::vector<PageCounts> counts(inputs.size());
  const auto stream = [&](std::uint32_t i, std::vector<BlockNumber> blocks) {
    if (blocks.empty()) return;
    counts[i].from_heap += unsent.add(i, inputs[i], snapshot, std::move(blocks));
  };
  for (TableSupply& table : cached) {
    table.load(opened);
    counts[table.index()] = table.counts();
    stream(table.index(), table.unserved_pages());
  }
  for (const std::uint32_t i : streamed) {
    const BlockNumber pages = page_count(inputs[i].table);
    if (has_plain_heap_pages(inputs[i].table)) {
      std::vector<BlockNumber> blocks(pages);
      std::iota(blocks.begin(), blocks.end(), 0);
      stream(i, std::move(blocks));
    } else {
      send_whole_table(connection, i, inputs[i], snapshot);
      counts[i].from_heap = pages;
    }
  }

  for (const PageCounts& pages : counts) {
    count(Counter::pages_from_cache, pages.from_cache);
    count(Counter::pages_from_heap, pages.from_heap);
  }
  return counts;
}

double cached_share(Relation table, const Columns& columns) {
  const auto device = known_device();
  if (!device || !is_cacheable(table)) return 0;
  const BlockNumber pages = page_count(table);
  if (pages == 0) return 1;

  const AttributeSet wanted = attribute_set(columns);
  const SpanChoice span(table, columns);
  const LockedDirectory directory;
  if (directory->engine_token() != device->token ||
      directory->span_of(table_key(table)) != span.in(*directory))
    return 0;
  std::uint64_t found = 0;
  for (const Directory::Entry& entry : directory->entries_of(table_key(table))) {
    const bool has_columns = (entry.segment->contents.attributes & wanted) == wanted;
    if (has_columns) found += current_pages(entry, pages);
  }
  return static_cast<double>(found) / pages;
}

}  // namespace pg_gpu::postgres
