#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "postgres/heap/supply.h"

extern "C" {
#include "access/parallel.h"
#include "storage/shm_mq.h"
}

namespace pg_gpu::postgres {

// Parallel workers that turn heap pages into AddRows, for their leader to pass on. They take the
// pages from the front, a few at a time. The leader is in parallel mode until `finish`, which only
// a PostgresError may skip. All of this throws that.
class ParallelReaders {
 public:
  struct Task {
    std::uint32_t input;
    Relation table;
    const Columns& columns;
    Snapshot snapshot;
    protocol::BatchSize size;
    bool drops_dictionaries;  // Those that a batch had no use for.
  };

  // Nothing if the pages are too few, or no worker can be had.
  static std::optional<ParallelReaders> start(const Task& task,
                                              std::span<const BlockNumber> blocks);

  // An encoded message, which is valid until the next call; nothing once all workers have ended.
  std::optional<std::string_view> next();
  // The workers end with the pages that they have taken.
  void take_no_more();
  // Returns how many pages they have taken. Rows that `next` has not given are lost.
  std::size_t finish();

  struct Job;

 private:
  void launch(const Task& task, std::span<const BlockNumber> blocks, std::string_view columns,
              int workers);

  ParallelContext* context_ = nullptr;
  Job* job_ = nullptr;
  std::vector<shm_mq_handle*> queues_;
  std::size_t turn_ = 0;
};

}  // namespace pg_gpu::postgres
