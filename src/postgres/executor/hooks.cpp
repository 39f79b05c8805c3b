#include "postgres/executor/hooks.h"

#include "postgres/costs/native_work.h"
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
}

namespace pg_gpu::postgres {
namespace {

// A statement of slight cost is of no interest if it is also quicker than this.
constexpr double least_ms = 1;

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
                         query->plannedstmt->planTree->total_cost < slight_cost &&
                         fragment_state_of(query->planstate) == nullptr;
  if (!is_beginning || is_slight || IsParallelWorker()) return;
  const bool has_ended = count == 0 || query->estate->es_processed != count;
  observe_statement(*query, fragment_runs(query->planstate), time, has_ended);
}

}  // namespace

void install_executor() {
  register_plan_nodes(create_fragment_state, create_feed_state);
  next_executor_start = ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
  ExecutorStart_hook = on_executor_start;
  next_executor_run = ExecutorRun_hook != nullptr ? ExecutorRun_hook : standard_ExecutorRun;
  ExecutorRun_hook = on_executor_run;
  install_explained_times();
}

}  // namespace pg_gpu::postgres
