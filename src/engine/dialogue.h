#pragma once

#include <map>
#include <optional>

#include "protocol/channel.h"

namespace pg_gpu::engine {

// A run's questions to its backend. Rows are asked for one batch ahead, so that the backend reads
// the heap while the device works.
class Dialogue {
 public:
  explicit Dialogue(protocol::Channel& channel) : channel_(channel) {}

  // Throws RunFailure if the backend has no answer.
  protocol::Message ask(const protocol::Message& question);
  column::Batch more_rows(const protocol::WantRows& question);

  // Leaves no answer on its way.
  void settle();

 private:
  protocol::Message receive();

  protocol::Channel& channel_;
  bool awaits_rows_ = false;
  std::map<std::uint32_t, column::Batch> rows_ahead_;  // By input.
};

}  // namespace pg_gpu::engine
