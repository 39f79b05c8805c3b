#include "postgres/executor/device_run.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "cost/work.h"
#include "postgres/common/guard.h"
#include "postgres/common/settings.h"
#include "postgres/costs/models.h"
#include "postgres/costs/true_rows.h"
#include "postgres/executor/callbacks.h"
#include "postgres/executor/exchange.h"
#include "postgres/executor/parameters.h"
#include "postgres/monitoring/counters.h"
#include "postgres/monitoring/statements.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/policy/decision.h"
#include "postgres/policy/history.h"
#include "postgres/policy/permission.h"
#include "protocol/encoding.h"

extern "C" {
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
}

namespace pg_gpu::postgres {
namespace {

using protocol::FailureKind;
using Clock = std::chrono::steady_clock;

constexpr double longest_deadline_ms = 1e9;

Clock::duration duration_of(double ms) {
  return std::chrono::ceil<Clock::duration>(
      std::chrono::duration<double, std::milli>(std::min(ms, longest_deadline_ms)));
}

// The executor enters parallel mode for the sake of a whole statement's native plan. No worker has
// started yet, and the device's run needs what that mode forbids, such as subtransactions.
class ParallelModePause {
 public:
  explicit ParallelModePause(const FragmentState& state)
      : paused_(state.fragment.is_whole() && state.node.ss.ps.state->es_use_parallel_mode) {
    if (paused_) ExitParallelMode();
  }
  ParallelModePause(const ParallelModePause&) = delete;
  ParallelModePause& operator=(const ParallelModePause&) = delete;
  ~ParallelModePause() {
    if (paused_) EnterParallelMode();
  }

 private:
  bool paused_;
};

const char* obstacle(const FragmentState& state) {
  if (is_barred(state.fragment.estimate.fingerprint)) return crashes_the_engine;
  if (IsolationIsSerializable()) return is_serializable;
  if (state.node.ss.ps.state->es_snapshot->snapshot_type != SNAPSHOT_MVCC) {
    return "the snapshot is not an MVCC one";
  }
  if (IsInParallelMode()) return "the statement is part of a parallel operation";
  for (const RunInput& input : state.memory->inputs) {
    if (input.table != nullptr && !RelationIsScannable(input.table)) {
      return "a materialized view is not populated";
    }
  }
  // Its planner hook has come after ours.
  if (call_postgres(
          [&] { return involves_other_extension(*state.node.ss.ps.state->es_plannedstmt); }))
    return run_by_other_extension;
  if (GetUserId() != state.user) return "another role opened the cursor";
  if (is_deep_in_parameters()) return "it is nested in the parameters of other fragments";
  if (is_in_backend_call()) return "it is nested in a function that another fragment calls";
  if (!call_postgres([&] { return may_call_functions(state.fragment); }))
    return "the user may not execute a function";
  return nullptr;
}

protocol::Result request_result(FragmentState& state, const RunDecision& decision) {
  const FragmentPlan& fragment = state.fragment;
  const cost::Choice& choice = decision.choice();
  const Clock::time_point started = Clock::now();
  Patience patience{decision.patience_for_engine_ms(), {}, choice.loading_ms, choice.callback_ms};
  if (choice.deadline_ms != 0 && choice.deadline_ms < longest_deadline_ms) {
    patience.for_work = duration_of(choice.deadline_ms);
  }
  protocol::Message run = protocol::Run{
      .fragment = protocol::decode_fragment({fragment.encoded.data(), fragment.encoded.size()}),
      .parameters = evaluate_parameters(fragment, &state.node.ss.ps, patience.for_work),
      .count_rows = state.node.ss.ps.instrument != nullptr,
      .compile = compile_setting(),
      .compile_ms = learned_model(choice.place).milliseconds(cost::compile(1)),
      .trace = trace_setting(),
      .piece_bytes = forced_piece_bytes(),
      .samples_filters = decision.samples_filters(),
      .result_bytes = static_cast<std::uint64_t>(work_mem) << 10,
      .on_host = choice.place == cost::Place::host,
      .recursion_ms = decision.recursion_ms(),
  };
  // A part's InitPlans have run meanwhile, which are no work of the device's.
  if (patience.for_work && fragment.is_whole()) *patience.for_work -= Clock::now() - started;
  try {
    return exchange_with_engine(state, run, patience);
  } catch (const DeviceFailure& error) {
    if (!error.engine_lost || !decision.outlasts_engine()) throw;
  }
  return exchange_with_engine(state, run, patience);
}

void count_scan(Relation table, std::uint64_t rows) {
  if (!pgstat_should_count_relation(table)) return;
  pgstat_count_heap_scan(table);
#if PG_VERSION_NUM >= 160000
  table->pgstat_info->counts.tuples_returned += static_cast<PgStat_Counter>(rows);
#else
  table->pgstat_info->t_counts.t_tuples_returned += static_cast<PgStat_Counter>(rows);
#endif
}

void learn_from(FragmentState& state, const protocol::Result& result) {
  const protocol::Launches& launches = result.launches;
  state.memory->totals.preparing_ms +=
      launches.compiling_ms + launches.forgone_ms + result.copying_ms;
  if (launches.compilations != 0) {
    observe(cost::Subject::compile, {cost::compile(launches.compilations), launches.compiling_ms},
            state.memory->totals.place);
  }
  const FragmentPlan& fragment = state.fragment;
  // EXPLAIN would show the rows that one run has counted to another, whose policy hides them.
  if (offload_setting() != Offload::by_cost || models_are_frozen() || fragment.estimate.hides_rows)
    return;
  const PlannedStmt& device_plan =
      fragment.is_whole() ? *fragment.device_plan : *state.node.ss.ps.state->es_plannedstmt;
  for (const ShownNode& node : fragment.shown) {
    const std::uint64_t rows = result.operator_rows.at(node.yields);
    if (rows == protocol::unknown_rows) continue;
    call_postgres([&] {
      learn_rows(fragment.estimate.key, device_plan, find_plan_node(device_plan, node.plan_node),
                 static_cast<double>(rows));
    });
  }
}

void accept(FragmentState& state, protocol::Result result) {
  FragmentMemory& memory = *state.memory;
  memory.totals.place = result.on_host ? cost::Place::host : cost::Place::device;
  if (result.on_host) {
    memory.totals.device = "host";
    count(Counter::host_runs);
  }
  learn_from(state, result);
  for (const ShownNode& node : state.fragment.shown) {
    if (node.relation == 0 || memory.inputs[node.input].table == nullptr) continue;
    const std::uint64_t rows = result.input_rows.at(node.input);
    call_postgres([&] { count_scan(memory.inputs[node.input].table, rows); });
  }
  if (!result.trace.empty()) {
    call_postgres([&] {
      ereport(NOTICE, errmsg("a device run's times, in milliseconds"),
              errdetail_internal("\n%s", result.trace.c_str()));
    });
  }
  ++memory.totals.runs;
  memory.totals.interpreted += result.launches.interpreted;
  memory.totals.compiled += result.launches.compiled;
  memory.totals.operator_rows.resize(result.operator_rows.size());
  for (std::size_t i = 0; i < result.operator_rows.size(); ++i) {
    if (result.operator_rows[i] == protocol::unknown_rows) continue;
    memory.totals.operator_rows[i] += result.operator_rows[i];
  }
  memory.result.finish(std::move(result.rows), std::move(result.stored));
  const std::uint64_t temporary_bytes = result.temporary_bytes + memory.result.file_bytes();
  memory.totals.pieces += result.pieces;
  memory.totals.temporary_bytes += temporary_bytes;
  if (result.pieces != 0) count(Counter::runs_in_pieces);
  if (temporary_bytes != 0) count(Counter::temporary_bytes, temporary_bytes);
  count(Counter::device_runs);
}

void decline(FragmentState& state, const char* reason) {
  state.memory->native_reason = {reason, true};
}

void count_fragment(const FragmentState& state, Outcome outcome, std::string_view reason,
                    double ms) {
  count_for_statement({state.fragment.estimate.key,
                       *state.node.ss.ps.state->es_plannedstmt,
                       outcome,
                       reason,
                       {ms}});
}

void fall_back(FragmentState& state, const std::string& reason, double lost_ms) {
  state.memory->native_reason = {reason, false};
  count(Counter::fallbacks);
  count_fragment(state, Outcome::fallback, reason, lost_ms);
}

bool native_plan_wins(FragmentState& state, const RunDecision& decision) {
  RunTotals& totals = state.memory->totals;
  const auto hedge = decision.hedge();
  if (!hedge || totals.hedge_ms != 0) return false;
  const Clock::time_point started = Clock::now();
  state.hedge = Hedge::run(state.node.ss.ps, state.executor_flags, hedge->rows,
                           started + duration_of(hedge->milliseconds));
  const bool has_won = state.hedge != nullptr;
  if (!has_won)
    totals.hedge_ms = std::chrono::duration<double, std::milli>(Clock::now() - started).count();
  decision.note_hedge(*hedge, has_won, totals.hedge_ms);
  return has_won;
}

bool run_as_decided(FragmentState& state, RunDecision& decision) {
  RunTotals& totals = state.memory->totals;
  if (decision.choice().is_native()) {
    const NativeNote note = decision.note_native();
    totals.native_cause = note.cause;
    decline(state, note.text.data());
    return false;
  }
  if (const char* reason = obstacle(state)) {
    if (reason == crashes_the_engine) {
      call_postgres(
          [&] { ereport(LOG, errmsg("pg_gpu leaves a query to PostgreSQL: %s", reason)); });
    }
    fall_back(state, reason, 0);
    return false;
  }
  if (native_plan_wins(state, decision)) {
    decline(state, "the native plan was tried first, and was quick");
    return false;
  }
  totals.place = decision.choice().place;
  totals.is_trial = decision.choice().is_trial;
  MemoryContext caller_memory = CurrentMemoryContext;
  const auto elapsed_ms = [started = now_in_seconds()] {
    return (now_in_seconds() - started) * 1000;
  };
  DeviceFailure error{{FailureKind::out_of_memory, "the backend is out of memory"}};
  try {
    accept(state, request_result(state, decision));
    decision.note_success(totals.place);
    totals.device_ms += elapsed_ms();
    count_fragment(state, Outcome::fragment, {}, elapsed_ms());
    return true;
  } catch (const DeviceFailure& failure) {
    error = failure;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): `error` says so.
  }
  MemoryContextSwitchTo(caller_memory);
  state.memory->result.clear();
  if (decision.turn_to_gpu(error)) {
    totals.preparing_ms += elapsed_ms();
    return run_as_decided(state, decision);
  }
  if (const char* reason = decision.note_failure(error, elapsed_ms(), totals)) {
    decline(state, reason);
  } else {
    fall_back(state, error.failure.reason, elapsed_ms());
  }
  return false;
}

}  // namespace

bool run_on_device(FragmentState& state) {
  const ParallelModePause pause(state);
  RunDecision decision(state.fragment, state.memory->inputs,
                       state.node.ss.ps.state->es_param_list_info, state.rows_wanted);
  return run_as_decided(state, decision);
}

}  // namespace pg_gpu::postgres
