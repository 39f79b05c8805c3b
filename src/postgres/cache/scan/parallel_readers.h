#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "postgres/cache/scan/row_stream.h"
#include "postgres/cache/scan/run_input.h"
#include "postgres/common/parallel_workers.h"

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
  // Throws DeviceFailure if one of them had no room for its rows.
  std::optional<std::string_view> next();
  std::size_t pages_taken() const;
  // The workers end with the batch that they are making.
  void take_no_more();
  struct Outcome {
    std::size_t pages_taken = 0;
    std::vector<RowStream::Pages> unread;  // Of those.
  };
  // Rows that `next` has not given are lost.
  Outcome finish();

  struct Job;

 private:
  ParallelReaders(const Task& task, std::span<const BlockNumber> blocks, std::string_view columns,
                  int workers);

  std::span<const BlockNumber> blocks_;
  ParallelWorkers workers_;
  Job* job_;
};

}  // namespace pg_gpu::postgres
