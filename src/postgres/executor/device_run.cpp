#include "postgres/executor/device_run.h"

#include <algorithm>
#include <new>

#include "postgres/admin/settings.h"
#include "postgres/admin/statistics.h"
#include "postgres/common/guard.h"
#include "postgres/executor/exchange.h"
#include "postgres/executor/history.h"
#include "postgres/executor/parameters.h"
#include "postgres/executor/readiness.h"
#include "protocol/encoding.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_proc_d.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace pg_gpu::postgres {
namespace {

using protocol::FailureKind;

constexpr double max_patience_ms = 10'000;
// A native plan that takes longer than this is worth waiting for a new engine instead.
constexpr double dear_native_ms = 5'000;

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

// Part of a statement never declines for time: its fallback is no plan that PostgreSQL would
// choose.
const char* reason_to_decline(const ExitState& state) {
  if (offload_setting() == Offload::off) return "pg_gpu.offload is off";
  const FragmentPlan& fragment = state.fragment;
  if (offload_setting() == Offload::always || !fragment.is_whole()) return nullptr;
  if (keeps_failing(fragment.outlook.fingerprint))
    return "the fragment keeps falling back, or is too slow in pieces";
  if (heap_reading_ms(fragment, state.memory->inputs) > fragment.outlook.gain_ms) {
    start_loading(state.memory->inputs);
    return "the columns are not cached yet";
  }
  return nullptr;
}

bool may_execute(Oid function) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#else
  return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

const char* obstacle(const ExitState& state) {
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
  const std::span<const Oid> functions = state.fragment.functions;
  if (!call_postgres(
          [&] { return std::all_of(functions.begin(), functions.end(), may_execute); })) {
    return "the user may not execute a function";
  }
  return nullptr;
}

protocol::Result request_result(ExitState& state) {
  const FragmentPlan& fragment = state.fragment;
  const Outlook& outlook = fragment.outlook;
  const bool always = offload_setting() == Offload::always;
  const protocol::Message run = protocol::Run{
      .fragment = protocol::decode_fragment({fragment.encoded.data(), fragment.encoded.size()}),
      .parameters = evaluate_parameters(fragment, &state.node.ss.ps),
      .count_rows = state.node.ss.ps.instrument != nullptr,
      .wait_for_compiler = always || outlook.gain_ms > outlook.compile_ms,
      .trace = trace_setting(),
      .piece_bytes = forced_piece_bytes(),
  };
  const auto patience_ms = static_cast<int>(
      always ? max_patience_ms : std::clamp(outlook.gain_ms / 4, 0.0, max_patience_ms));
  try {
    return exchange_with_engine(state, run, patience_ms);
  } catch (const DeviceFailure& error) {
    if (!error.engine_lost || outlook.native_ms < dear_native_ms || !engine_expected()) throw;
  }
  return exchange_with_engine(state, run, patience_ms);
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

void accept(ExitState& state, protocol::Result result, TimestampTz started) {
  ExitMemory& memory = *state.memory;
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
    memory.totals.operator_rows[i] += result.operator_rows[i];
  }
  if (result.pieces == 0) {
    memory.result.add_whole(std::move(result.rows));
  } else {
    const std::uint64_t temporary_bytes = result.temporary_bytes + memory.result.file_bytes();
    memory.totals.pieces += result.pieces;
    memory.totals.temporary_bytes += temporary_bytes;
    count(Counter::runs_in_pieces);
    count(Counter::temporary_bytes, temporary_bytes);
  }
  // The planner priced a run that fits the memory.
  const Outlook& outlook = state.fragment.outlook;
  const auto elapsed_ms = static_cast<double>(GetCurrentTimestamp() - started) / 1000;
  if (result.pieces != 0 && elapsed_ms > outlook.native_ms) {
    remember_failure(outlook.fingerprint);
  } else {
    remember_success(outlook.fingerprint);
  }
  count(Counter::device_runs);
}

void decline(ExitState& state, const char* reason) { state.memory->native_reason = {reason, true}; }

void fall_back(ExitState& state, const std::string& reason) {
  state.memory->native_reason = {reason, false};
  count(Counter::fallbacks);
}

void handle_failure(ExitState& state, const DeviceFailure& error) {
  if (error.failure.kind == FailureKind::compiling) {
    remember_compiling(state.fragment.outlook.fingerprint, state.fragment.outlook.compile_ms);
    decline(state, "the kernels are not compiled yet");
    return;
  }
  if (!error.engine_lost) remember_failure(state.fragment.outlook.fingerprint);
  fall_back(state, error.failure.reason);
}

}  // namespace

bool run_on_device(ExitState& state) {
  const ParallelModePause pause(state);
  if (const char* reason = reason_to_decline(state)) {
    decline(state, reason);
    return false;
  }
  if (const char* reason = obstacle(state)) {
    fall_back(state, reason);
    return false;
  }

  MemoryContext caller_memory = CurrentMemoryContext;
  try {
    const TimestampTz started = GetCurrentTimestamp();
    accept(state, request_result(state), started);
    return true;
  } catch (const DeviceFailure& error) {
    handle_failure(state, error);
  } catch (const std::bad_alloc&) {
    handle_failure(state, {{FailureKind::out_of_memory, "the backend is out of memory"}});
  }
  state.memory->result.clear(nullptr);
  MemoryContextSwitchTo(caller_memory);
  return false;
}

}  // namespace pg_gpu::postgres
