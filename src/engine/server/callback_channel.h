#pragma once

#include <map>
#include <optional>

#include "protocol/channel.h"

namespace pg_gpu::engine {

// A run's callbacks to its backend. Rows are asked for one batch ahead, so that the backend reads
// the heap while the device works.
class CallbackChannel {
 public:
  explicit CallbackChannel(protocol::Channel& channel) : channel_(channel) {}

  // Throws RunFailure if the backend has no answer.
  protocol::Message ask(const protocol::Message& request);
  column::Batch more_rows(const protocol::WantRows& request);

  // Leaves no answer on its way.
  void settle();

 private:
  protocol::Message receive();

  protocol::Channel& channel_;
  bool awaits_rows_ = false;
  std::map<std::uint32_t, column::Batch> rows_ahead_;  // By input.
};

}  // namespace pg_gpu::engine
