#include "postgres/executor/hooks.h"

#include <unordered_map>
#include <utility>

#include "postgres/common/guard.h"
#include "postgres/executor/bulk_insert.h"
#include "postgres/executor/bulk_output.h"
#include "postgres/executor/explain_times.h"
#include "postgres/executor/feed.h"
#include "postgres/executor/fragment_root.h"
#include "postgres/executor/subplans.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/policy/observation.h"
#include "postgres/policy/replanning.h"

extern "C" {
#include "access/parallel.h"
#include "executor/executor.h"
#include "executor/instrument.h"
}

namespace pg_gpu::postgres {
namespace {

// A statement that was expected to be short is of no interest if it is quicker than this.
constexpr double least_ms = 1;

ExecutorStart_hook_type next_executor_start = nullptr;
ExecutorRun_hook_type next_executor_run = nullptr;
ExecutorEnd_hook_type next_executor_end = nullptr;

// Statements that have yielded the rows that were asked for, and may be asked for more.
std::unordered_map<const EState*, Execution> suspended;

void suspend(EState* estate, const Execution& execution) {
  auto* forget = as<MemoryContextCallback>(
      MemoryContextAlloc(estate->es_query_cxt, sizeof(MemoryContextCallback)));
  forget->func = [](void* ended) { suspended.erase(static_cast<EState*>(ended)); };
  forget->arg = estate;
  MemoryContextRegisterResetCallback(estate->es_query_cxt, forget);
  called_by_postgres([&] { suspended[estate] = execution; });
}

Execution* find_suspended(const QueryDesc& query) {
  if (suspended.empty()) return nullptr;
  const auto found = suspended.find(query.estate);
  return found != suspended.end() ? &found->second : nullptr;
}

void observe_suspended(const QueryDesc& query, const Execution& execution) {
  observe_statement(query, fragment_runs(query.planstate), execution);
  suspended.erase(query.estate);
}

bool is_of_interest(const QueryDesc& query, double ms) {
  const bool is_slight = ms < least_ms && !is_marked(*query.plannedstmt, Verdict::weighed) &&
                         fragment_state_of(query.planstate) == nullptr;
  return !is_slight && query.tupDesc != nullptr && !IsParallelWorker();
}

bool writes(const QueryDesc& query) {
  return query.operation != CMD_SELECT || query.plannedstmt->hasModifyingCTE ||
         stores_in_new_table(*query.dest);
}

std::int64_t pages_read() {
  return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read +
         pgBufferUsage.local_blks_hit + pgBufferUsage.local_blks_read;
}

void on_executor_start(QueryDesc* query, int flags) {
  start_without_subplans(query, flags, next_executor_start);
  batch_inserts(*query);
  predict_if_explained(*query);
}

// PostgreSQL 18 has dropped the last parameter.
template <typename... Rest>
void on_executor_run(QueryDesc* query, ScanDirection direction, uint64 count, Rest... rest) {
  if (!ScanDirectionIsForward(direction))
    return next_executor_run(query, direction, count, rest...);
  const bool is_first = !query->already_executed;
  if (is_first) expect_rows(query->planstate, count);
  const std::int64_t pages_before = pages_read();
  const BusyTimer timer;
  DestReceiver* receiver = std::exchange(query->dest, batching_receiver(*query));
  if (count == 0 && query->dest == receiver) query->dest = bulk_output_receiver(*query);
  next_executor_run(query, direction, count, rest...);
  query->dest = receiver;
  const BusyTimer::Time time = timer.elapsed();
  const std::uint64_t rows = query->estate->es_processed;
  const std::int64_t pages = pages_read() - pages_before;
  const bool has_ended = count == 0 || rows != count;
  if (is_first) {
    if (!is_of_interest(*query, time.busy_ms())) return;
    const FragmentRuns fragments = fragment_runs(query->planstate);
    const Execution execution{time,           rows,
                              pages,          has_ended ? Reading::at_once : Reading::abandoned,
                              writes(*query), running_native_work(*query, fragments)};
    has_ended ? observe_statement(*query, fragments, execution) : suspend(query->estate, execution);
  } else if (Execution* so_far = find_suspended(*query)) {
    so_far->time += time;
    so_far->rows += rows;
    so_far->pages += pages;
    if (!has_ended) return;
    so_far->reading = Reading::in_batches;
    observe_suspended(*query, *so_far);
  }
}

void on_executor_end(QueryDesc* query) {
  if (const Execution* abandoned = find_suspended(*query)) observe_suspended(*query, *abandoned);
  show_predicted_times(*query);
  next_executor_end(query);
}

}  // namespace

void install_executor() {
  register_plan_nodes(create_fragment_state, create_feed_state);
  next_executor_start = ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
  ExecutorStart_hook = on_executor_start;
  next_executor_run = ExecutorRun_hook != nullptr ? ExecutorRun_hook : standard_ExecutorRun;
  ExecutorRun_hook = on_executor_run;
  next_executor_end = ExecutorEnd_hook != nullptr ? ExecutorEnd_hook : standard_ExecutorEnd;
  ExecutorEnd_hook = on_executor_end;
  install_explained_times();
}

}  // namespace pg_gpu::postgres
