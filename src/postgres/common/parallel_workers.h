#pragma once

// Parallel workers that find their task in shared areas, and send messages back to their leader.

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "postgres/common/postgres.h"
#include "protocol/encoding.h"

extern "C" {
#include "access/parallel.h"
#include "storage/shm_mq.h"
#include "utils/snapshot.h"
}

namespace pg_gpu::postgres {

// The leader's side. It is in parallel mode until `destroy`, which only a PostgresError may skip.
// All of this throws that.
class ParallelWorkers {
 public:
  // Makes the areas. `function` is an exported parallel_worker_main_type of this library.
  ParallelWorkers(const char* function, int workers, std::span<const std::size_t> area_sizes,
                  Snapshot snapshot);

  void* area(std::size_t number) const;
  // Returns how many have been launched.
  int launch();

  // A message, which is valid until the next call. Nothing once all workers have ended.
  std::optional<std::string_view> next() { return receive(true); }
  // Nothing if none has come.
  std::optional<std::string_view> poll() { return receive(false); }

  // Drops the messages that are left, and raises the error of a worker that ended too soon. The
  // areas stay.
  void wait_for_end();
  void destroy();

 private:
  std::optional<std::string_view> receive(bool waits);

  ParallelContext* context_ = nullptr;
  std::vector<shm_mq_handle*> queues_;
  std::size_t turn_ = 0;
};

// A worker's side. All but `send` raise errors.
class LeaderLink {
 public:
  LeaderLink(dsm_segment* memory, shm_toc* contents);

  void* area(std::size_t number) const { return shm_toc_lookup(contents_, number, false); }
  // False if the leader has gone. Throws PostgresError, and std::bad_alloc past 1 GB.
  bool send(const protocol::Slices& message) const;
  void close() const { shm_mq_detach(queue_); }

 private:
  shm_toc* contents_;
  shm_mq_handle* queue_;
};

}  // namespace pg_gpu::postgres
