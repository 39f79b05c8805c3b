#include "postgres/executor/hooks.h"

#include "postgres/costs/explain_times.h"
#include "postgres/costs/observation.h"
#include "postgres/costs/replanning.h"
#include "postgres/executor/exit.h"
#include "postgres/executor/feed.h"
#include "postgres/executor/plan_nodes.h"
#include "postgres/executor/subplans.h"

extern "C" {
#include "access/parallel.h"
#include "executor/executor.h"
}

namespace pg_gpu::postgres {
namespace {

// A statement that is both quicker and cheaper than these is of no interest.
constexpr double least_ms = 1;
constexpr Cost least_cost = 100;

ExecutorStart_hook_type next_executor_start = nullptr;
ExecutorRun_hook_type next_executor_run = nullptr;

void on_executor_start(QueryDesc* query, int flags) {
  start_without_subplans(query, flags, next_executor_start);
  discard_if_provisional(*query->plannedstmt);
  predict_if_explained(*query);
}

// PostgreSQL 18 has dropped the last parameter.
template <typename... Rest>
void on_executor_run(QueryDesc* query, ScanDirection direction, uint64 count, Rest... rest) {
  const bool is_beginning = ScanDirectionIsForward(direction) && query->estate->es_processed == 0 &&
                            query->tupDesc != nullptr &&
                            (query->operation == CMD_SELECT || query->operation == CMD_INSERT);
  const BusyTimer timer;
  next_executor_run(query, direction, count, rest...);
  const BusyTimer::Time time = timer.elapsed();
  const bool is_slight = time.busy_ms < least_ms &&
                         query->plannedstmt->planTree->total_cost < least_cost &&
                         exit_state_of(query->planstate) == nullptr;
  if (!is_beginning || is_slight || IsParallelWorker()) return;
  const bool has_ended = count == 0 || query->estate->es_processed != count;
  observe_statement(*query, fragment_runs(query->planstate), time, has_ended);
}

}  // namespace

void install_executor() {
  register_plan_nodes(create_exit_state, create_feed_state);
  next_executor_start = ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
  ExecutorStart_hook = on_executor_start;
  next_executor_run = ExecutorRun_hook != nullptr ? ExecutorRun_hook : standard_ExecutorRun;
  ExecutorRun_hook = on_executor_run;
  install_explained_times();
}

}  // namespace pg_gpu::postgres
