#pragma once

#include <deque>
#include <future>
#include <map>

#include "engine/io/serial_thread.h"
#include "protocol/channel.h"

namespace pg_gpu::engine {

// A run's callbacks to its backend. Rows are asked for ahead, and another thread receives them, so
// that the backend reads the heap while the device works.
class CallbackChannel {
 public:
  explicit CallbackChannel(protocol::Channel& channel) : channel_(channel) {}
  CallbackChannel(const CallbackChannel&) = delete;
  CallbackChannel& operator=(const CallbackChannel&) = delete;
  ~CallbackChannel() { settle(); }

  // Throws RunFailure if the backend has no answer.
  protocol::Message ask(const protocol::Message& request);
  column::Batch more_rows(const protocol::WantRows& request);

  // Leaves no answer on its way.
  void settle() const;

 private:
  struct Supply {
    std::deque<std::future<column::Batch>> ahead;
    std::size_t batches_taken = 0;
  };

  protocol::Message receive();

  protocol::Channel& channel_;
  std::map<std::uint32_t, Supply> supplies_;  // By input.
  SerialThread receiver_;
};

}  // namespace pg_gpu::engine
