#include "postgres/common/parallel_workers.h"

#include <new>

#include "postgres/common/guard.h"

extern "C" {
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr std::uint64_t queues_key = 1 << 16;  // After those of all areas.
constexpr std::size_t queue_bytes = std::size_t{1} << 20;

shm_mq* queue_of(shm_toc* contents, int worker) {
  char* queues = static_cast<char*>(shm_toc_lookup(contents, queues_key, false));
  return reinterpret_cast<shm_mq*>(queues + worker * queue_bytes);
}

}  // namespace

ParallelWorkers::ParallelWorkers(const char* function, int workers,
                                 std::span<const std::size_t> area_sizes, Snapshot snapshot)
    : queues_(workers) {
  call_postgres([&] {
    EnterParallelMode();
    context_ = CreateParallelContext("pg_gpu", function, workers);
    const std::size_t all_queue_bytes = workers * queue_bytes;
    for (const std::size_t size : area_sizes) shm_toc_estimate_chunk(&context_->estimator, size);
    shm_toc_estimate_chunk(&context_->estimator, all_queue_bytes);
    shm_toc_estimate_keys(&context_->estimator, area_sizes.size() + 1);
    PushActiveSnapshot(snapshot);
    InitializeParallelDSM(context_);
    PopActiveSnapshot();
    shm_toc* contents = context_->toc;
    for (std::size_t key = 0; key < area_sizes.size(); ++key)
      shm_toc_insert(contents, key, shm_toc_allocate(contents, area_sizes[key]));
    shm_toc_insert(contents, queues_key, shm_toc_allocate(contents, all_queue_bytes));
    for (int i = 0; i < workers; ++i)
      shm_mq_set_receiver(shm_mq_create(queue_of(contents, i), queue_bytes), MyProc);
  });
}

void* ParallelWorkers::area(std::size_t number) const {
  return shm_toc_lookup(context_->toc, number, true);
}

int ParallelWorkers::launch() {
  call_postgres([&] {
    LaunchParallelWorkers(context_);
    for (int i = 0; i < context_->nworkers_launched; ++i) {
      queues_[i] =
          shm_mq_attach(queue_of(context_->toc, i), context_->seg, context_->worker[i].bgwhandle);
    }
  });
  queues_.resize(context_->nworkers_launched);
  return context_->nworkers_launched;
}

std::optional<std::string_view> ParallelWorkers::receive(bool waits) {
  return call_postgres([&]() -> std::optional<std::string_view> {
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
        if (!waits) break;
        WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1, WAIT_EVENT_EXECUTE_GATHER);
        ResetLatch(MyLatch);
        idle = 0;
      }
    }
    return std::nullopt;
  });
}

void ParallelWorkers::wait_for_end() {
  call_postgres([&] {
    for (shm_mq_handle* queue : queues_) shm_mq_detach(queue);
    WaitForParallelWorkersToFinish(context_);
  });
}

void ParallelWorkers::destroy() {
  call_postgres([&] {
    DestroyParallelContext(context_);
    ExitParallelMode();
  });
}

LeaderLink::LeaderLink(dsm_segment* memory, shm_toc* contents) : contents_(contents) {
  shm_mq* own = queue_of(contents, ParallelWorkerNumber);
  shm_mq_set_sender(own, MyProc);
  queue_ = shm_mq_attach(own, memory, nullptr);
}

bool LeaderLink::send(const protocol::Slices& message) const {
  std::vector<shm_mq_iovec> parts;
  std::size_t bytes = 0;
  for (const protocol::Slice& slice : message) {
    bytes += slice.copied.size() + slice.borrowed.size();
    if (bytes > MaxAllocSize) throw std::bad_alloc();  // Which is the most that a queue passes on.
    parts.push_back({slice.copied.data(), slice.copied.size()});
    parts.push_back({slice.borrowed.data(), slice.borrowed.size()});
  }
  return call_postgres([&] {
    return shm_mq_sendv(queue_, parts.data(), static_cast<int>(parts.size()), false, true) ==
           SHM_MQ_SUCCESS;
  });
}

}  // namespace pg_gpu::postgres
