#include "postgres/cache/scan/parallel_readers.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <new>

#include "postgres/cache/scan/worker_count.h"
#include "postgres/common/guard.h"
#include "protocol/encoding.h"

extern "C" {
#include "access/table.h"
#include "optimizer/paths.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

PGDLLEXPORT void pg_gpu_parallel_reader_main(dsm_segment* memory, shm_toc* contents);
}

namespace pg_gpu::postgres {

// The leader could pass on no more.
constexpr std::size_t most_workers = 12;

// In dynamic shared memory, as are the two arrays.
struct ParallelReaders::Job {
  std::uint32_t input;
  Oid table;
  protocol::BatchSize size;
  bool drops_dictionaries;
  std::size_t column_bytes;
  std::size_t pages;
  std::atomic<std::size_t> pages_taken = 0;  // May pass `pages`.
  std::atomic<bool> is_closed = false;
  std::atomic<bool> has_lost_rows = false;
  // What each worker took and left unread, by places among the pages.
  struct Rest {
    std::size_t first, count, rows_read;
  };
  std::array<Rest, most_workers> rests{};
};

namespace {

enum Area : std::uint8_t { job_area, columns_area, blocks_area };

constexpr std::size_t pages_at_a_time = 64;
// Each worker holds a batch, and so does the leader for each.
constexpr std::uint64_t most_batch_bytes = std::uint64_t{4} << 20;

void read_pages(ParallelReaders::Job& job, Relation table, std::string_view encoded_columns,
                const BlockNumber* blocks, const LeaderLink& leader) {
  const auto take_pages = [&]() -> RowStream::Pages {
    const std::size_t first = job.pages_taken.fetch_add(pages_at_a_time);
    if (first >= job.pages) return {};
    return {{blocks + first, std::min(pages_at_a_time, job.pages - first)}};
  };
  RowStream stream(table, protocol::decode_columns(encoded_columns), GetActiveSnapshot(),
                   take_pages);
  while (!job.is_closed) {
    column::Batch batch = stream.next(job.size);
    if (batch.rows == 0) return;
    if (job.drops_dictionaries) stream.learn_from(batch);
    const protocol::Message rows = protocol::AddRows{job.input, std::move(batch)};
    if (!leader.send(protocol::encode_in_slices(rows))) return;
  }
  const auto& [unread, rows_read] = stream.unread();
  if (unread.empty()) return;
  job.rests.at(ParallelWorkerNumber) = {static_cast<std::size_t>(unread.data() - blocks),
                                        unread.size(), rows_read};
}

}  // namespace

std::optional<ParallelReaders> ParallelReaders::start(const Task& task,
                                                      std::span<const BlockNumber> blocks) {
  const std::size_t shares = blocks.size() / std::max(min_parallel_table_scan_size, 1);
  const int workers = allowed_workers(task.table, std::min(shares, most_workers));
  if (workers == 0) return std::nullopt;
  ParallelReaders readers(task, blocks, protocol::encode(task.columns), workers);
  if (readers.workers_.launch() != 0) return readers;
  readers.finish();
  return std::nullopt;
}

ParallelReaders::ParallelReaders(const Task& task, std::span<const BlockNumber> blocks,
                                 std::string_view columns, int workers)
    : blocks_(blocks),
      workers_("pg_gpu_parallel_reader_main", workers,
               std::array{sizeof(Job), columns.size(), blocks.size_bytes()}, task.snapshot),
      job_(new(workers_.area(job_area))
               Job{task.input,
                   RelationGetRelid(task.table),
                   {task.size.rows, std::min(task.size.bytes, most_batch_bytes)},
                   task.drops_dictionaries,
                   columns.size(),
                   blocks.size()}) {
  columns.copy(static_cast<char*>(workers_.area(columns_area)), columns.size());
  std::ranges::copy(blocks, static_cast<BlockNumber*>(workers_.area(blocks_area)));
}

std::optional<std::string_view> ParallelReaders::next() {
  const std::optional<std::string_view> message = workers_.next();
  if (job_->has_lost_rows) {
    throw DeviceFailure{{protocol::FailureKind::out_of_memory, "a reader is out of memory"}};
  }
  return message;
}

std::size_t ParallelReaders::pages_taken() const {
  return std::min(job_->pages_taken.load(), job_->pages);
}

void ParallelReaders::take_no_more() { job_->is_closed = true; }

ParallelReaders::Outcome ParallelReaders::finish() {
  take_no_more();
  workers_.wait_for_end();
  Outcome outcome{pages_taken(), {}};
  const auto rests = job_->rests;
  workers_.destroy();
  for (const auto& [first, count, rows_read] : rests) {
    if (count != 0) outcome.unread.push_back({blocks_.subspan(first, count), rows_read});
  }
  return outcome;
}

}  // namespace pg_gpu::postgres

void pg_gpu_parallel_reader_main(dsm_segment* memory, shm_toc* contents) {
  using namespace pg_gpu::postgres;
  const LeaderLink leader(memory, contents);
  auto& job = *static_cast<ParallelReaders::Job*>(leader.area(job_area));
  const std::string_view columns(static_cast<const char*>(leader.area(columns_area)),
                                 job.column_bytes);
  const auto* blocks = static_cast<const BlockNumber*>(leader.area(blocks_area));
  Relation table = table_open(job.table, AccessShareLock);
  called_by_postgres([&] {
    try {
      read_pages(job, table, columns, blocks, leader);
    } catch (const std::bad_alloc&) {
      job.has_lost_rows = true;
    }
  });
  table_close(table, AccessShareLock);
  leader.close();
}
