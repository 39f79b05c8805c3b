#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <vector>

#include "column/merge.h"
#include "engine/io/serial_thread.h"
#include "engine/jit/processor.h"
#include "protocol/channel.h"

namespace pg_gpu::engine {

// Prints a result for its backend. Copying the bytes takes far longer than the kernels do, so a few
// threads each take a batch to the device and back, and then send it in their turn.
class ParallelPrinting {
 public:
  // The request must outlast it.
  ParallelPrinting(const protocol::Print& request, Processor& processor, protocol::Channel& backend,
                   std::uint32_t threads);

  // If a batch fails, one of these throws its failure, and no later batch is sent.
  void add(column::Selection rows);
  void finish();

 private:
  using Turn = std::shared_future<void>;

  void print(const column::Selection& rows, std::uint32_t first, const Turn& turn) const;

  const column::RowFormat& format_;
  Processor& processor_;
  protocol::Channel& backend_;
  std::uint64_t rows_to_skip_;
  std::size_t tasks_begun_ = 0;
  std::deque<Turn> tasks_;
  std::vector<SerialThread> threads_;
};

}  // namespace pg_gpu::engine
