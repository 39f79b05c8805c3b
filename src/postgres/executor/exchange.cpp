#include "postgres/executor/exchange.h"

#include <algorithm>
#include <numeric>

#include "postgres/common/datum.h"
#include "postgres/common/guard.h"
#include "postgres/executor/questions.h"

extern "C" {
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/varlena.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr std::uint64_t max_batch_rows = 1 << 18;
constexpr std::size_t max_batch_bytes = 32 << 20;

// The rows of a native plan, on their way to the device.
class FeedReader {
 public:
  FeedReader(const ExitState& state, std::uint32_t input)
      : source_(state.memory->feeds[input]),
        row_memory_(state.node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory) {
    for (const PlannedColumn& column : state.fragment.columns) {
      if (column.input != input) continue;
      attributes_.push_back(column.attribute);
      builders_.emplace_back(column.type);
    }
  }

  // Has no rows once the plan has no more.
  column::Batch next_batch() {
    column::Batch batch;
    while (!at_end_ && batch.rows < max_batch_rows && bytes() < max_batch_bytes) {
      at_end_ = !append_row();
      if (!at_end_) ++batch.rows;
    }
    for (column::ColumnBuilder& builder : builders_) batch.columns.push_back(builder.finish());
    return batch;
  }

 private:
  std::size_t bytes() const {
    std::size_t total = 0;
    for (const column::ColumnBuilder& builder : builders_) total += builder.bytes();
    return total;
  }

  bool append_row() {
    const TupleTableSlot* row = call_postgres([&]() -> TupleTableSlot* {
      TupleTableSlot* slot = ExecProcNode(source_);
      if (TupIsNull(slot)) return nullptr;
      slot_getallattrs(slot);
      return slot;
    });
    if (row == nullptr) return false;
    MemoryContext caller_memory = MemoryContextSwitchTo(row_memory_);
    for (std::size_t i = 0; i < builders_.size(); ++i) {
      const int position = attributes_[i] - 1;
      append_datum(builders_[i], row->tts_values[position], row->tts_isnull[position]);
    }
    MemoryContextSwitchTo(caller_memory);
    MemoryContextReset(row_memory_);
    return true;
  }

  PlanState* source_;
  MemoryContext row_memory_;
  std::vector<AttrNumber> attributes_;
  std::vector<column::ColumnBuilder> builders_;
  bool at_end_ = false;
};

void send_feeds(Connection& connection, ExitState& state) {
  call_postgres([&] { rewind_feeds(state); });
  for (std::uint32_t input = 0; input < state.memory->feeds.size(); ++input) {
    if (state.memory->feeds[input] == nullptr) continue;
    FeedReader reader(state, input);
    for (column::Batch batch = reader.next_batch(); batch.rows > 0; batch = reader.next_batch()) {
      connection.send(protocol::AddRows{input, std::move(batch)});
    }
  }
}

protocol::Result await_result(Connection& connection, ExitState& state) {
  while (true) {
    protocol::Message message = connection.receive();
    if (auto* result = std::get_if<protocol::Result>(&message)) return std::move(*result);
    if (auto* piece = std::get_if<protocol::ResultRows>(&message)) {
      state.memory->result.add_piece(std::move(*piece));
    } else if (const auto* texts = std::get_if<protocol::RankTexts>(&message)) {
      connection.send(answer(*texts));
    } else if (const auto* call = std::get_if<protocol::Compute>(&message)) {
      state.memory->totals.backend_values += call->arguments.rows;
      connection.send(answer(*call, state));
    } else {
      throw DeviceFailure{{protocol::FailureKind::internal, "the engine's reply was out of turn"}};
    }
  }
}

}  // namespace

protocol::Result exchange_with_engine(ExitState& state, const protocol::Message& run,
                                      int patience_ms) {
  state.memory->result.clear(state.node.ss.ps.state->es_query_cxt);
  Connection connection(patience_ms);
  RunTotals& totals = state.memory->totals;
  totals.device = connection.device().name;

  const std::vector<PageCounts> pages =
      supply_inputs(connection, state.memory->inputs, state.node.ss.ps.state->es_snapshot);
  totals.heap_pages.resize(pages.size());
  for (std::size_t i = 0; i < pages.size(); ++i) totals.heap_pages[i] += pages[i].from_heap;

  send_feeds(connection, state);
  connection.send(run);
  return await_result(connection, state);
}

}  // namespace pg_gpu::postgres
