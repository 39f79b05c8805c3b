#include "postgres/executor/exchange.h"

#include <algorithm>
#include <numeric>

#include "cost/work.h"
#include "postgres/cache/load/supply.h"
#include "postgres/cache/scan/unsent_rows.h"
#include "postgres/common/guard.h"
#include "postgres/common/scratch_memory.h"
#include "postgres/common/subtransaction.h"
#include "postgres/costs/models.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/engine_client/transit.h"
#include "postgres/executor/callbacks.h"
#include "postgres/executor/feed.h"
#include "postgres/monitoring/activity.h"
#include "postgres/monitoring/counters.h"
#include "postgres/policy/forecast.h"
#include "postgres/policy/history.h"
#include "postgres/types/datum.h"

extern "C" {
#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/varlena.h"
}

namespace pg_gpu::postgres {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t max_batch_rows = 1 << 18;
// Reading fewer pages takes mostly the time of the messages, and teaches the model nothing.
constexpr double least_observed_pages = 32;

// The rows of a native plan, on their way to the device.
class FeedReader {
 public:
  FeedReader(const FragmentState& state, std::uint32_t input, PlanState* source,
             std::optional<Clock::time_point> deadline)
      : source_(source),
        row_memory_(state.node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory),
        wanted_(state.fragment.inputs[input].wanted),
        deadline_(deadline) {
    for (const PlannedColumn& column : state.fragment.columns) {
      if (column.input != input) continue;
      attributes_.push_back(column.attribute);
      builders_.emplace_back(column.type);
    }
  }

  // Has no rows once the plan has no more.
  column::Batch next_batch() {
    const std::uint64_t max_bytes = most_batch_bytes_in_transit();
    column::Batch batch;
    while (!at_end_ && batch.rows < max_batch_rows && bytes() < max_bytes) {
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

  // A feed's ctid is the number of its row.
  void append_place(column::ColumnBuilder& builder) const {
    ItemPointerData place;
    ItemPointerSet(&place, static_cast<BlockNumber>(rows_ / MaxOffsetNumber),
                   static_cast<OffsetNumber>(rows_ % MaxOffsetNumber + 1));
    append_datum(builder, PointerGetDatum(&place), false);
  }

  bool append_row() {
    if (rows_ == wanted_) return false;
    if (deadline_ && Clock::now() > *deadline_)
      throw DeviceFailure{
          {protocol::FailureKind::long_recursion, "a recursion has too many steps"}};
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
      if (attributes_[i] == SelfItemPointerAttributeNumber) {
        append_place(builders_[i]);
      } else {
        append_datum(builders_[i], row->tts_values[position], row->tts_isnull[position]);
      }
    }
    ++rows_;
    MemoryContextSwitchTo(caller_memory);
    MemoryContextReset(row_memory_);
    return true;
  }

  PlanState* source_;
  MemoryContext row_memory_;
  std::uint64_t wanted_;
  std::optional<Clock::time_point> deadline_;  // Of a recursion, which may be endless.
  std::vector<AttrNumber> attributes_;
  std::vector<column::ColumnBuilder> builders_;
  std::uint64_t rows_ = 0;
  bool at_end_ = false;
};

void send_rows(Connection& connection, std::uint32_t input, FeedReader reader) {
  for (column::Batch batch = reader.next_batch(); batch.rows > 0; batch = reader.next_batch()) {
    connection.send(protocol::AddRows{input, std::move(batch)});
  }
}

// The native plan may never run a subquery, or may stop a recursion before a row that raises an
// error. So these run in a subtransaction, with a state that goes with that.
void send_subquery(Connection& connection, const FragmentState& state, std::uint32_t input,
                   double recursion_ms, std::optional<Clock::time_point> run_deadline) {
  constexpr double scheduling_ms = 10;  // A series of days should not depend on the server's load.
  Plan* plan = state.memory->feeds[input]->plan;
  std::optional<Clock::time_point> deadline;
  if (IsA(plan, RecursiveUnion)) {
    const std::chrono::duration<double, std::milli> allowed(recursion_ms + scheduling_ms);
    deadline = Clock::now() + std::chrono::ceil<Clock::duration>(allowed);
  }
  const ScratchMemory memory;
  const auto work = [&] {
    PlanState* source = call_postgres([&] {
      return begin_standalone(plan, *state.fragment.device_plan, *state.node.ss.ps.state, 0);
    });
    send_rows(connection, input, {state, input, source, deadline});
    call_postgres([&] { end_standalone(source); });
  };
  // The run's deadline may be far off for this very subquery's sake. A recursion's own comes first,
  // and has a reason of its own.
  const std::chrono::seconds longest(run_deadline ? 1 : 3);
  const Clock::time_point latest = std::min(run_deadline.value_or(Clock::time_point::max()),
                                            deadline.value_or(Clock::now()) + longest);
  if (attempt(work, latest)) return;
  if (Clock::now() >= latest) throw missed_deadline();
  throw DeviceFailure{{protocol::FailureKind::data_error, "a subquery raises an error"}};
}

void send_feeds(Connection& connection, FragmentState& state, UnsentRows& unsent,
                double recursion_ms, std::optional<Clock::time_point> deadline) {
  call_postgres([&] { rewind_feeds(state); });
  for (std::uint32_t input = 0; input < state.memory->feeds.size(); ++input) {
    PlanState* source = state.memory->feeds[input];
    if (source == nullptr) continue;
    const bool is_subplan = source->plan->plan_node_id == state.fragment.inputs[input].feed_node;
    if (state.fragment.is_whole() && is_subplan) {
      unsent.dismiss_workers();
      send_subquery(connection, state, input, recursion_ms, deadline);
    } else {
      send_rows(connection, input, {state, input, source, std::nullopt});
    }
  }
}

// The planner may have counted on a formula that turns out not to fit, or on far fewer values.
void refuse_if_too_long(const protocol::Compute& call, double most_ms, RunTotals& totals) {
  const double ms =
      learned_model().milliseconds(cost::compute(static_cast<double>(call.arguments.rows)));
  if (ms <= most_ms) return;
  totals.refused_ms = ms;
  throw missed_deadline();
}

protocol::Result await_result(Connection& connection, FragmentState& state, UnsentRows& unsent,
                              const Patience& patience) {
  while (true) {
    protocol::Message message = connection.receive();
    if (auto* result = std::get_if<protocol::Result>(&message)) return std::move(*result);
    if (const auto* blocks = std::get_if<protocol::ResultBlocks>(&message)) {
      state.memory->result.add(*blocks);
    } else if (std::holds_alternative<protocol::WantFile>(message)) {
      state.memory->result.open_file();
      connection.send(protocol::ResultFile{state.memory->result.path()});
    } else if (const auto* wanted = std::get_if<protocol::WantRows>(&message)) {
      const double started = now_in_seconds();
      unsent.answer(*wanted);
      state.memory->totals.preparing_ms += (now_in_seconds() - started) * 1000;
    } else if (const auto* texts = std::get_if<protocol::RankTexts>(&message)) {
      unsent.dismiss_workers();  // Parallel mode forbids subtransactions.
      connection.send(answer(*texts, state));
    } else if (const auto* weighing = std::get_if<protocol::WeighCharacters>(&message)) {
      connection.send(answer(*weighing));
    } else if (const auto* call = std::get_if<protocol::Compute>(&message)) {
      refuse_if_too_long(*call, patience.for_callback_ms, state.memory->totals);
      unsent.dismiss_workers();
      state.memory->totals.backend_values += call->arguments.rows;
      connection.send(answer(*call, state));
    } else {
      throw DeviceFailure{{protocol::FailureKind::internal, "the engine's reply was out of turn"}};
    }
  }
}

void send_tables(Connection& connection, FragmentState& state, UnsentRows& unsent,
                 LoadAllowance allowance) {
  const double started = now_in_seconds();
  const std::vector<RunInput>& inputs = state.memory->inputs;
  RunTotals& totals = state.memory->totals;
  const std::vector<PageCounts> pages =
      supply_inputs(connection, inputs, state.node.ss.ps.state->es_snapshot, unsent, allowance);
  totals.heap_pages.resize(pages.size());
  cost::Work work;
  for (std::size_t i = 0; i < pages.size(); ++i) {
    totals.heap_pages[i] += pages[i].from_heap;
    if (pages[i].from_heap == 0) continue;
    const PlannedInput& planned = state.fragment.inputs[i];
    work += heap_reading(planned, inputs[i],
                         static_cast<double>(pages[i].from_heap) / std::max(planned.pages, 1.0));
  }
  if (work[cost::Term::heap_pages] < least_observed_pages) return;
  const double ms = (now_in_seconds() - started) * 1000;
  totals.preparing_ms += ms;
  note_reading({work, ms});
}

void end_reading(FragmentState& state, UnsentRows& unsent) {
  unsent.close();
  std::vector<std::uint64_t>& heap_pages = state.memory->totals.heap_pages;
  heap_pages.resize(state.memory->inputs.size());
  for (const std::uint32_t input : unsent.inputs()) {
    heap_pages[input] += unsent.pages_answered(input);
    count(Counter::pages_from_heap, unsent.pages_answered(input));
  }
}

// A fragment is blamed only for a loss that comes while the engine has it.
protocol::Result run_fragment(Connection& connection, FragmentState& state, UnsentRows& unsent,
                              const protocol::Message& run, const Patience& patience) {
  const std::uint32_t earlier_crashes = engine_crashes();
  report_phase(protocol::Phase::running);
  connection.send(run);
  try {
    return await_result(connection, state, unsent, patience);
  } catch (const DeviceFailure& error) {
    if (error.engine_lost) remember_loss(state.fragment.estimate.fingerprint, earlier_crashes);
    throw;
  }
}

// The backend's own work, on derived columns or for the engine, can take longest of all.
void in_time(Connection& connection, std::optional<Clock::time_point> deadline,
             FragmentState& state, UnsentRows& unsent, const std::function<void()>& step) {
  const auto work = [&] {
    try {
      step();
    } catch (const PostgresError&) {
      throw;
    } catch (...) {
      end_reading(state, unsent);
      throw;
    }
  };
  connection.give_up_at(deadline);
  if (!deadline) return work();
  if (!finish_before(*deadline, work)) throw missed_deadline();
}

}  // namespace

protocol::Result exchange_with_engine(FragmentState& state, protocol::Message& run,
                                      Patience patience) {
  state.memory->result.begin();
  const Activity activity;
  Connection connection(patience.for_engine_ms);
  state.memory->totals.device = connection.device().name;
  std::optional<Clock::time_point> deadline;
  if (patience.for_work) deadline = Clock::now() + *patience.for_work;
  auto& request = std::get<protocol::Run>(run);
  const LoadAllowance allowance{Clock::now(),
                                std::chrono::duration<double, std::milli>(patience.for_loading_ms)};
  UnsentRows unsent(
      connection, request.piece_bytes != 0 ? 0 : connection.device().added_rows_allowed, allowance);
  in_time(connection, deadline, state, unsent,
          [&] { send_tables(connection, state, unsent, allowance); });
  request.unsent_inputs = unsent.inputs();

  // Their plans are PostgreSQL's own work, and hold what a subtransaction would take with it.
  const Clock::time_point feeding_since = Clock::now();
  connection.give_up_at(state.fragment.is_whole() ? deadline : std::nullopt);
  send_feeds(connection, state, unsent, request.recursion_ms, deadline);
  if (deadline && !state.fragment.is_whole()) *deadline += Clock::now() - feeding_since;
  protocol::Result result;
  in_time(connection, deadline, state, unsent, [&] {
    result = run_fragment(connection, state, unsent, run, patience);
    end_reading(state, unsent);
  });
  return result;
}

}  // namespace pg_gpu::postgres
