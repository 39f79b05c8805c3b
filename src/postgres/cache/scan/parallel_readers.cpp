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
#include "access/xact.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

PGDLLEXPORT void pg_gpu_parallel_reader_main(dsm_segment* memory, shm_toc* contents);
}

namespace pg_gpu::postgres {

// The leader could pass on no more.
constexpr std::size_t most_workers = 12;

// In dynamic shared memory, as are the three arrays.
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

enum Key : std::uint8_t { job_key, columns_key, blocks_key, queues_key, key_count };

constexpr std::size_t pages_at_a_time = 64;
constexpr std::size_t queue_bytes = std::size_t{1} << 20;
// Each worker holds a batch, and so does the leader for each.
constexpr std::uint64_t most_batch_bytes = std::uint64_t{4} << 20;

shm_mq* queue_of(char* queues, int worker) {
  return reinterpret_cast<shm_mq*>(queues + worker * queue_bytes);
}

// False if the leader has gone.
bool send(shm_mq_handle* queue, const protocol::Message& message) {
  const protocol::Slices slices = protocol::encode_in_slices(message);
  std::vector<shm_mq_iovec> parts;
  std::size_t bytes = 0;
  for (const protocol::Slice& slice : slices) {
    bytes += slice.copied.size() + slice.borrowed.size();
    if (bytes > MaxAllocSize) throw std::bad_alloc();  // Which is the most that a queue passes on.
    parts.push_back({slice.copied.data(), slice.copied.size()});
    parts.push_back({slice.borrowed.data(), slice.borrowed.size()});
  }
  return call_postgres([&] {
    return shm_mq_sendv(queue, parts.data(), static_cast<int>(parts.size()), false, true) ==
           SHM_MQ_SUCCESS;
  });
}

void read_pages(ParallelReaders::Job& job, Relation table, std::string_view encoded_columns,
                const BlockNumber* blocks, shm_mq_handle* queue) {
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
    if (!send(queue, protocol::AddRows{job.input, std::move(batch)})) return;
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
  const std::string columns = protocol::encode(task.columns);
  ParallelReaders readers;
  readers.blocks_ = blocks;
  readers.queues_.resize(workers);
  call_postgres([&] { readers.launch(task, columns, workers); });
  readers.queues_.resize(readers.context_->nworkers_launched);
  if (!readers.queues_.empty()) return readers;
  readers.finish();
  return std::nullopt;
}

void ParallelReaders::launch(const Task& task, std::string_view columns, int workers) {
  EnterParallelMode();
  context_ = CreateParallelContext("pg_gpu", "pg_gpu_parallel_reader_main", workers);
  const std::array<std::size_t, key_count> sizes{sizeof(Job), columns.size(), blocks_.size_bytes(),
                                                 workers * queue_bytes};
  for (const std::size_t size : sizes) shm_toc_estimate_chunk(&context_->estimator, size);
  shm_toc_estimate_keys(&context_->estimator, key_count);
  PushActiveSnapshot(task.snapshot);
  InitializeParallelDSM(context_);
  PopActiveSnapshot();
  std::array<void*, key_count> areas{};
  for (std::size_t key = 0; key < key_count; ++key) {
    areas[key] = shm_toc_allocate(context_->toc, sizes[key]);
    shm_toc_insert(context_->toc, key, areas[key]);
  }
  job_ = new (areas[job_key]) Job{task.input,
                                  RelationGetRelid(task.table),
                                  {task.size.rows, std::min(task.size.bytes, most_batch_bytes)},
                                  task.drops_dictionaries,
                                  columns.size(),
                                  blocks_.size()};
  columns.copy(static_cast<char*>(areas[columns_key]), columns.size());
  std::ranges::copy(blocks_, static_cast<BlockNumber*>(areas[blocks_key]));
  char* queues = static_cast<char*>(areas[queues_key]);
  for (int i = 0; i < workers; ++i) {
    shm_mq_set_receiver(shm_mq_create(queue_of(queues, i), queue_bytes), MyProc);
  }
  LaunchParallelWorkers(context_);
  for (int i = 0; i < context_->nworkers_launched; ++i) {
    queues_[i] = shm_mq_attach(queue_of(queues, i), context_->seg, context_->worker[i].bgwhandle);
  }
}

std::optional<std::string_view> ParallelReaders::next() {
  const auto message = call_postgres([&]() -> std::optional<std::string_view> {
    for (std::size_t idle = 0; !queues_.empty();) {
      CHECK_FOR_INTERRUPTS();
      turn_ = (turn_ + 1) % queues_.size();
      Size size = 0;
      void* bytes = nullptr;
      const shm_mq_result result = shm_mq_receive(queues_[turn_], &size, &bytes, true);
      if (result == SHM_MQ_SUCCESS) return std::string_view(static_cast<char*>(bytes), size);
      if (result == SHM_MQ_DETACHED) {
        shm_mq_detach(queues_[turn_]);
        queues_.erase(queues_.begin() + static_cast<std::ptrdiff_t>(turn_));
        idle = 0;
      } else if (++idle == queues_.size()) {
        WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1, WAIT_EVENT_EXECUTE_GATHER);
        ResetLatch(MyLatch);
        idle = 0;
      }
    }
    return std::nullopt;
  });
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
  Outcome outcome;
  decltype(Job::rests) rests{};
  call_postgres([&] {
    for (shm_mq_handle* queue : queues_) shm_mq_detach(queue);
    WaitForParallelWorkersToFinish(context_);  // Raises the error of one that ended too soon.
    outcome.pages_taken = pages_taken();
    rests = job_->rests;
    DestroyParallelContext(context_);
    ExitParallelMode();
  });
  for (const auto& [first, count, rows_read] : rests) {
    if (count != 0) outcome.unread.push_back({blocks_.subspan(first, count), rows_read});
  }
  return outcome;
}

}  // namespace pg_gpu::postgres

void pg_gpu_parallel_reader_main(dsm_segment* memory, shm_toc* contents) {
  using namespace pg_gpu::postgres;
  const auto area = [&](Key key) { return shm_toc_lookup(contents, key, false); };
  auto& job = *static_cast<ParallelReaders::Job*>(area(job_key));
  const std::string_view columns(static_cast<const char*>(area(columns_key)), job.column_bytes);
  const auto* blocks = static_cast<const BlockNumber*>(area(blocks_key));
  shm_mq* own = queue_of(static_cast<char*>(area(queues_key)), ParallelWorkerNumber);
  shm_mq_set_sender(own, MyProc);
  shm_mq_handle* queue = shm_mq_attach(own, memory, nullptr);
  Relation table = table_open(job.table, AccessShareLock);
  called_by_postgres([&] {
    try {
      read_pages(job, table, columns, blocks, queue);
    } catch (const std::bad_alloc&) {
      job.has_lost_rows = true;
    }
  });
  table_close(table, AccessShareLock);
  shm_mq_detach(queue);
}
