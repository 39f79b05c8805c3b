#include "postgres/cache/load/parallel_load.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <new>
#include <utility>

#include "machine/resources.h"
#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/load/load.h"
#include "postgres/cache/load/segment_span.h"
#include "postgres/cache/scan/heap_view.h"
#include "postgres/cache/scan/table.h"
#include "postgres/cache/scan/worker_count.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"

extern "C" {
#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

PGDLLEXPORT void pg_gpu_parallel_load_main(dsm_segment* memory, shm_toc* contents);
}

namespace pg_gpu::postgres {

namespace {

constexpr std::uint64_t job_key = 1;
constexpr std::uint32_t fewest_segments = 3;

// In dynamic shared memory. Each process takes shares until none is left, so any number of workers
// will do.
struct Job {
  Oid table;
  ColumnChoice columns;
  Loading loading;
  protocol::Role role;
  LoadAllowance allowance;
  std::uint32_t shares;
  std::atomic<std::uint32_t> next_share = 0;
  std::atomic<std::uint64_t> pages_read = 0;
  std::atomic<bool> is_late = false;
};

std::uint32_t lacking_segments(const Connection& connection, Relation table,
                               const Columns& columns) {
  const AttributeSet wanted = attribute_set(columns);
  const std::uint32_t span = segment_span(table, columns);
  const std::uint32_t segments = segment_count(page_count(table), span);
  if (segments < fewest_segments) return 0;
  const LockedDirectory directory;
  directory->follow_engine(connection.device().token);
  if (directory->span_of(table_key(table)) != span) return segments;
  std::uint32_t present = 0;
  for (const Directory::Entry& entry : directory->entries_of(table_key(table))) {
    const Segment& segment = *entry.segment;
    const bool has_columns = (segment.contents.attributes & wanted) == wanted;
    if (entry.number < segments && (has_columns || segment.loading.number != 0)) ++present;
  }
  return segments - present;
}

void work_on(Job& job, Relation table) {
  try {
    Connection connection(0);
    RunInput input = table_input(table, job.columns.in(table));
    input.role = job.role;
    FixedView view(table, GetActiveSnapshot(), job.allowance);
    for (std::uint32_t share = job.next_share++; share < job.shares; share = job.next_share++) {
      job.pages_read +=
          load_table(connection, input, view, job.loading, {share, job.shares}).loaded;
    }
  } catch (const DeviceFailure& error) {
    // The leader will meet any other again, and knows what to do about it.
    if (error.failure.kind == protocol::FailureKind::too_slow) job.is_late = true;
    job.next_share = job.shares;
  } catch (const std::bad_alloc&) {
    job.next_share = job.shares;
  }
}

struct Outcome {
  std::uint64_t pages_read;
  bool is_late;
};

Outcome run_with_workers(const RunInput& input, const ColumnChoice& columns, Loading loading,
                         LoadAllowance allowance, int workers) {
  EnterParallelMode();
  ParallelContext* context = CreateParallelContext("pg_gpu", "pg_gpu_parallel_load_main", workers);
  shm_toc_estimate_chunk(&context->estimator, sizeof(Job));
  shm_toc_estimate_keys(&context->estimator, 1);
  InitializeParallelDSM(context);
  const auto shares = static_cast<std::uint32_t>(workers + (parallel_leader_participation ? 1 : 0));
  Job* job = new (shm_toc_allocate(context->toc, sizeof(Job)))
      Job{RelationGetRelid(input.table), columns, loading, input.role, allowance, shares};
  shm_toc_insert(context->toc, job_key, job);
  LaunchParallelWorkers(context);
  if (parallel_leader_participation && context->nworkers_launched != 0)
    called_by_postgres([&] { work_on(*job, input.table); });
  WaitForParallelWorkersToFinish(context);
  const Outcome outcome{job->pages_read, job->is_late};
  DestroyParallelContext(context);
  ExitParallelMode();
  return outcome;
}

}  // namespace

std::uint64_t load_in_parallel(const Connection& connection, const RunInput& input,
                               Snapshot snapshot, Loading loading, LoadAllowance allowance) {
  if (loading == Loading::never || max_parallel_workers_per_gather < 2 || IsInParallelMode())
    return 0;
  const std::uint32_t lacking = lacking_segments(connection, input.table, input.columns);
  // The engine has a segment from each process on its way, outside its limits.
  const std::uint64_t affordable = connection.device().cache_allowed / (std::uint64_t{128} << 20);
  const std::uint64_t processes = std::min<std::uint64_t>(lacking, affordable);
  if (lacking < fewest_segments || processes == 0) return 0;
  const int workers =
      allowed_workers(input.table, processes - (parallel_leader_participation ? 1 : 0));
  if (workers == 0) return 0;
  const ColumnChoice columns = ColumnChoice::of(input.columns);
  const auto [pages_read, is_late] = call_postgres([&] {
    PushActiveSnapshot(snapshot);
    const Outcome outcome = run_with_workers(input, columns, loading, allowance, workers);
    PopActiveSnapshot();
    return outcome;
  });
  if (is_late) throw missed_deadline();
  return pages_read;
}

int loading_processes(double pages, std::uint32_t span) {
  static const int cores = static_cast<int>(machine::resources().cores);
  const auto segments =
      static_cast<int>(segment_count(static_cast<std::uint32_t>(std::ceil(pages)), span));
  const int workers = std::min(max_parallel_workers_per_gather, max_parallel_workers);
  if (std::cmp_less(segments, fewest_segments) || workers < 2) return 1;
  return std::min({segments, workers + (parallel_leader_participation ? 1 : 0), cores});
}

}  // namespace pg_gpu::postgres

void pg_gpu_parallel_load_main(dsm_segment* /*memory*/, shm_toc* contents) {
  using namespace pg_gpu::postgres;
  auto* job = static_cast<Job*>(shm_toc_lookup(contents, job_key, false));
  Relation table = table_open(job->table, AccessShareLock);
  called_by_postgres([&] { work_on(*job, table); });
  table_close(table, AccessShareLock);
}
