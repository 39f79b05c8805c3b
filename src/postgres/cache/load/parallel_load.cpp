#include "postgres/cache/load/parallel_load.h"

#include <algorithm>
#include <atomic>
#include <new>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/load/load.h"
#include "postgres/cache/scan/table.h"
#include "postgres/cache/scan/worker_count.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"

extern "C" {
#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "optimizer/cost.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

PGDLLEXPORT void pg_gpu_parallel_load_main(dsm_segment* memory, shm_toc* contents);
}

namespace pg_gpu::postgres {

namespace {

constexpr std::uint64_t job_key = 1;
constexpr std::uint32_t fewest_segments = 3;

// In dynamic shared memory. A worker takes shares until none is left, so any number of them will
// do.
struct Job {
  Oid table;
  ColumnChoice columns;
  Loading loading;
  protocol::Role role;
  std::uint32_t shares;
  std::atomic<std::uint32_t> next_share = 0;
  std::atomic<std::uint64_t> pages_read = 0;
};

std::uint32_t lacking_segments(const Connection& connection, Relation table,
                               const AttributeSet& wanted) {
  const std::uint32_t segments = segment_count(page_count(table));
  if (segments < fewest_segments) return 0;
  const LockedDirectory directory;
  directory->follow_engine(connection.device().token);
  std::uint32_t present = 0;
  for (const Directory::Entry& entry : directory->entries_of(table_key(table))) {
    const Segment& segment = *entry.segment;
    const bool has_columns = (segment.contents.attributes & wanted) == wanted;
    if (entry.number < segments && (has_columns || segment.loading.number != 0)) ++present;
  }
  return segments - present;
}

std::uint64_t run_workers(Oid table, const ColumnChoice& columns, Loading loading,
                          std::uint32_t workers) {
  EnterParallelMode();
  ParallelContext* context =
      CreateParallelContext("pg_gpu", "pg_gpu_parallel_load_main", static_cast<int>(workers));
  shm_toc_estimate_chunk(&context->estimator, sizeof(Job));
  shm_toc_estimate_keys(&context->estimator, 1);
  InitializeParallelDSM(context);
  Job* job = new (shm_toc_allocate(context->toc, sizeof(Job)))
      Job{table, columns, loading, acting_role(), workers};
  shm_toc_insert(context->toc, job_key, job);
  LaunchParallelWorkers(context);
  WaitForParallelWorkersToFinish(context);
  const std::uint64_t pages = job->pages_read;
  DestroyParallelContext(context);
  ExitParallelMode();
  return pages;
}

void work_on(Job& job, Relation table) {
  try {
    Connection connection(0);
    RunInput input = table_input(table, job.columns.in(table));
    input.role = job.role;
    FixedView view(table, GetActiveSnapshot());
    for (std::uint32_t share = job.next_share++; share < job.shares; share = job.next_share++) {
      job.pages_read +=
          load_table(connection, input, view, job.loading, {share, job.shares}).loaded;
    }
  } catch (const DeviceFailure&) {
    // The leader will meet the same, and knows what to do about it.
    job.next_share = job.shares;
  } catch (const std::bad_alloc&) {
    job.next_share = job.shares;
  }
}

}  // namespace

std::uint64_t load_in_parallel(const Connection& connection, const RunInput& input,
                               Snapshot snapshot, Loading loading) {
  if (loading == Loading::never || max_parallel_workers_per_gather < 2 || IsInParallelMode())
    return 0;
  const AttributeSet wanted = attribute_set(input.columns);
  const std::uint32_t lacking = lacking_segments(connection, input.table, wanted);
  // The engine has a segment from each worker on its way, outside its limits.
  const std::uint64_t affordable = connection.device().cache_allowed / (std::uint64_t{128} << 20);
  if (lacking < fewest_segments) return 0;
  const int workers = allowed_workers(input.table, std::min<std::uint64_t>(lacking, affordable));
  if (workers == 0) return 0;
  const ColumnChoice columns = ColumnChoice::of(input.columns);
  return call_postgres([&] {
    PushActiveSnapshot(snapshot);
    const std::uint64_t pages =
        run_workers(RelationGetRelid(input.table), columns, loading, workers);
    PopActiveSnapshot();
    return pages;
  });
}

}  // namespace pg_gpu::postgres

void pg_gpu_parallel_load_main(dsm_segment* /*memory*/, shm_toc* contents) {
  using namespace pg_gpu::postgres;
  auto* job = static_cast<Job*>(shm_toc_lookup(contents, job_key, false));
  Relation table = table_open(job->table, AccessShareLock);
  called_by_postgres([&] { work_on(*job, table); });
  table_close(table, AccessShareLock);
}
