#include "postgres/executor/device_run.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "cost/work.h"
#include "postgres/admin/settings.h"
#include "postgres/admin/statements.h"
#include "postgres/admin/statistics.h"
#include "postgres/common/guard.h"
#include "postgres/costs/models.h"
#include "postgres/costs/replanning.h"
#include "postgres/costs/true_rows.h"
#include "postgres/executor/exchange.h"
#include "postgres/executor/history.h"
#include "postgres/executor/parameters.h"
#include "postgres/executor/plan_nodes.h"
#include "postgres/executor/readiness.h"
#include "postgres/heap/privileges.h"
#include "postgres/link/engine_state.h"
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

constexpr double max_patience_ms = 10'000;
// A native plan that takes longer than this is worth waiting for a new engine instead.
constexpr double dear_native_ms = 5'000;
constexpr double longest_deadline_ms = 1e9;

// The executor enters parallel mode for the sake of a whole statement's native plan. No worker has
// started yet, and the device's run needs what that mode forbids, such as subtransactions.
class ParallelModePause {
 public:
  explicit ParallelModePause(const ExitState& state)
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

// The host beside a GPU has a history of its own.
std::uint64_t fingerprint_in(cost::Place place, const ExitState& state) {
  return state.fragment.outlook.fingerprint + (place == cost::Place::host ? 1 : 0);
}

// Part of a statement never declines for time: its fallback is no plan that PostgreSQL would
// choose. It gives up only on the backend's own work, of which a native plan may do far less.
cost::Choice decide(const ExitState& state, Forecast& forecast) {
  const FragmentPlan& fragment = state.fragment;
  const std::uint64_t fingerprint = fragment.outlook.fingerprint;
  if (offload_setting() == Offload::off) return {.reason = "pg_gpu.offload is off"};
  if (offload_setting() == Offload::always) {
    return {.place = cost::Place::device, .waits_for_compiler = true};
  }
  if (!fragment.is_whole()) {
    const bool on_host = favours_host(forecast.record.experience, forecast.prospects);
    return {.place = on_host ? cost::Place::host : cost::Place::device,
            .waits_for_compiler = !on_host && forecast.choice().waits_for_compiler,
            .deadline_ms = cost::loosest_deadline(forecast.prospects.native_ms)};
  }
  if (const char* reason = reason_to_avoid(fingerprint)) return {.reason = reason};
  forecast.prospects.reading_ms = heap_reading_ms(fragment, state.memory->inputs);
  const cost::Choice choice = forecast.choice();
  if (choice.invests)
    start_loading(state.memory->inputs, {fragment.outlook.key, choice.loading_budget_ms});
  return choice;
}

// Once, when its kernel has come to cost little beside all the statement's runs.
bool should_sample(const Outlook& outlook, const Forecast& forecast) {
  const double kernel_ms = forecast.prospects.compile_ms / outlook.kernels;
  return offload_setting() == Offload::by_cost && !forecast.record.has_sampled &&
         !outlook.hides_rows && outlook.device_work[cost::Term::join_calls] != 0 &&
         !models_are_frozen() &&
         cost::trial_budget * (forecast.record.device_total_ms + forecast.prospects.device_ms) >=
             kernel_ms;
}

const char* obstacle(const ExitState& state) {
  if (is_barred(state.fragment.outlook.fingerprint)) return crashes_the_engine;
  if (IsolationIsSerializable()) return "the transaction is SERIALIZABLE";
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
  const auto is_allowed = [&](Oid function) { return may_execute(function, state.user); };
  if (!call_postgres([&] { return std::ranges::all_of(state.fragment.functions, is_allowed); })) {
    return "the user may not execute a function";
  }
  return nullptr;
}

protocol::Result request_result(ExitState& state, const Forecast& forecast,
                                const cost::Choice& choice) {
  const FragmentPlan& fragment = state.fragment;
  const cost::Prospects& times = forecast.prospects;
  const bool on_host = choice.place == cost::Place::host;
  const bool samples = choice.waits_for_compiler && should_sample(fragment.outlook, forecast);
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> deadline;
  if (choice.deadline_ms != 0 && choice.deadline_ms < longest_deadline_ms) {
    deadline = Clock::now() + std::chrono::ceil<Clock::duration>(Milliseconds(choice.deadline_ms));
  }
  protocol::Message run = protocol::Run{
      .fragment = protocol::decode_fragment({fragment.encoded.data(), fragment.encoded.size()}),
      .parameters = evaluate_parameters(fragment, &state.node.ss.ps, deadline),
      .count_rows = state.node.ss.ps.instrument != nullptr,
      .wait_for_compiler = choice.waits_for_compiler,
      .trace = trace_setting(),
      .piece_bytes = forced_piece_bytes(),
      .fingerprint = fingerprint_in(choice.place, state),
      .gain_ms = on_host ? 0 : times.native_ms - times.device_ms,
      .samples_filters = samples,
      .rehearses = choice.starts_compiler,
      .merge_bytes = static_cast<std::uint64_t>(work_mem) << 10,
      .on_host = on_host,
  };
  const double gain_ms =
      offload_setting() == Offload::always ? INFINITY : times.native_ms - times.device_ms;
  Patience patience{static_cast<int>(std::clamp(gain_ms / 4, 0.0, max_patience_ms)), {}};
  // A part's InitPlans have run meanwhile, which are no work of the device's.
  if (deadline)
    patience.for_work =
        fragment.is_whole() ? *deadline - Clock::now() : Milliseconds(choice.deadline_ms);
  try {
    protocol::Result result = exchange_with_engine(state, run, patience);
    if (samples) LockedRecord(fragment.outlook.key)->has_sampled = true;
    return result;
  } catch (const DeviceFailure& error) {
    if (!error.engine_lost || times.native_ms < dear_native_ms || !engine_expected()) throw;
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

void learn_from(ExitState& state, const protocol::Result& result) {
  const auto [waits, waited_ms] = result.compilations;
  state.memory->totals.preparing_ms += waited_ms + result.copying_ms;
  if (waits != 0) {
    // A run that waits for several has most likely been new as a whole.
    const double kernels = waits > 1 ? state.fragment.outlook.kernels : 1;
    observe(cost::Subject::compile, {cost::compile(kernels), waited_ms},
            state.memory->totals.place);
  }
  const FragmentPlan& fragment = state.fragment;
  // EXPLAIN would show the rows that one run has counted to another, whose policy hides them.
  if (offload_setting() != Offload::by_cost || models_are_frozen() || fragment.outlook.hides_rows)
    return;
  const PlannedStmt& shape =
      fragment.is_whole() ? *fragment.shape : *state.node.ss.ps.state->es_plannedstmt;
  for (const ShownNode& node : fragment.shown) {
    const std::uint64_t rows = result.operator_rows.at(node.yields);
    if (rows == protocol::unknown_rows) continue;
    call_postgres([&] {
      learn_rows(fragment.outlook.key, shape, find_plan_node(shape, node.plan_node),
                 static_cast<double>(rows));
    });
  }
}

void accept(ExitState& state, protocol::Result result) {
  ExitMemory& memory = *state.memory;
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
  memory.totals.operator_rows.resize(result.operator_rows.size());
  for (std::size_t i = 0; i < result.operator_rows.size(); ++i) {
    if (result.operator_rows[i] == protocol::unknown_rows) continue;
    memory.totals.operator_rows[i] += result.operator_rows[i];
  }
  memory.result.finish(std::move(result.rows), result.merge_keys);
  if (result.pieces != 0) {
    const std::uint64_t temporary_bytes = result.temporary_bytes + memory.result.file_bytes();
    memory.totals.pieces += result.pieces;
    memory.totals.temporary_bytes += temporary_bytes;
    count(Counter::runs_in_pieces);
    count(Counter::temporary_bytes, temporary_bytes);
  }
  remember_success(fingerprint_in(memory.totals.place, state));
  count(Counter::device_runs);
}

void decline(ExitState& state, const char* reason) { state.memory->native_reason = {reason, true}; }

void fall_back(ExitState& state, const std::string& reason, double lost_ms) {
  state.memory->native_reason = {reason, false};
  count(Counter::fallbacks);
  count_for_statement(reason, lost_ms);
}

void handle_failure(ExitState& state, const DeviceFailure& error, const Forecast& forecast,
                    double lost_ms) {
  const std::uint64_t fingerprint = state.fragment.outlook.fingerprint;
  state.memory->totals.lost_ms += lost_ms;
  // A run that also had to load or compile says nothing of a warm one.
  const cost::Prospects& times = forecast.prospects;
  const bool is_late = error.failure.kind == FailureKind::too_slow && !error.has_compiled;
  state.memory->totals.is_cut_off =
      is_late && state.fragment.is_whole() && times.reading_ms < times.device_ms;
  if (is_late && !state.memory->totals.is_cut_off) {
    LockedRecord(state.fragment.outlook.key)
        ->experience.count_slow_reading(times.reading_ms, lost_ms);
    discard_plans_of(state.fragment.outlook.key);
  }
  if (error.failure.kind == FailureKind::compiling) {
    remember_compiling(fingerprint, forecast.prospects.compile_ms);
    decline(state, not_compiled);
  } else if (error.failure.kind == FailureKind::too_slow) {
    if (is_late && !state.fragment.is_whole()) remember_failure(fingerprint);
    decline(state, error.failure.reason.c_str());
  } else {
    if (!error.engine_lost) remember_failure(fingerprint);
    fall_back(state, error.failure.reason, lost_ms);
  }
}

// Whether it only lacked what the GPU may have: kernels, or memory.
bool note_unready_host(ExitState& state, FailureKind failure) {
  const std::uint64_t fingerprint = fingerprint_in(cost::Place::host, state);
  if (failure == FailureKind::compiling) {
    const cost::Work work = cost::compile(state.fragment.outlook.kernels);
    remember_compiling(fingerprint, learned_model(cost::Place::host).milliseconds(work));
    return true;
  }
  if (failure != FailureKind::out_of_memory && failure != FailureKind::internal) return false;
  remember_failure(fingerprint);
  return true;
}

bool run_where_best(ExitState& state, Forecast forecast, bool may_try_host) {
  const StatementKey key = state.fragment.outlook.key;
  if (!may_try_host) forecast.prospects.host_ms = INFINITY;
  cost::Choice choice = decide(state, forecast);
  if (may_try_host && host_setting() == Offload::always && !choice.is_native()) {
    choice.place = cost::Place::host;
  }
  if (choice.is_native()) {
    count_trial(key, choice);
    decline(state, choice.reason);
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

  state.memory->totals.place = choice.place;
  MemoryContext caller_memory = CurrentMemoryContext;
  const auto elapsed_ms = [started = now_in_seconds()] {
    return (now_in_seconds() - started) * 1000;
  };
  try {
    accept(state, request_result(state, forecast, choice));
    count_trial(key, choice);
    count_for_statement({}, elapsed_ms());
    return true;
  } catch (const DeviceFailure& error) {
    if (choice.place == cost::Place::host && !error.engine_lost &&
        note_unready_host(state, error.failure.kind)) {
      MemoryContextSwitchTo(caller_memory);
      state.memory->result.clear();
      state.memory->totals.preparing_ms += elapsed_ms();
      return run_where_best(state, forecast, false);
    }
    if (error.failure.kind != FailureKind::compiling) count_trial(key, choice);
    handle_failure(state, error, forecast, elapsed_ms());
  } catch (const std::bad_alloc&) {
    handle_failure(state, {{FailureKind::out_of_memory, "the backend is out of memory"}}, forecast,
                   elapsed_ms());
  }
  state.memory->result.clear();
  MemoryContextSwitchTo(caller_memory);
  return false;
}

}  // namespace

bool run_on_device(ExitState& state) {
  const ParallelModePause pause(state);
  const std::uint64_t fingerprint = fingerprint_in(cost::Place::host, state);
  const bool may_try_host =
      may_use_host() && reason_to_avoid(fingerprint) == nullptr && !is_compiling(fingerprint);
  return run_where_best(state, forecast_of(state.fragment.outlook), may_try_host);
}

}  // namespace pg_gpu::postgres
