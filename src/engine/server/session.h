#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>

#include "engine/server/run.h"
#include "protocol/channel.h"

namespace pg_gpu::engine {

// One backend's connection.
class Session {
 public:
  Session(Engine& engine, protocol::Descriptor socket)
      : engine_(engine), channel_(std::move(socket)) {}

  // Answers messages until the backend is gone.
  void serve();
  // From any thread, when the backend is gone: stops its work.
  void hang_up();
  // For the same thread: whether its work has gone on for long since then.
  bool is_stuck() const;

 private:
  // Returns the reply, if the message has one.
  std::optional<protocol::Message> handle(protocol::Message& message);
  protocol::Result execute(const protocol::Run& request);
  protocol::Done print(const protocol::Print& request);

  Run& run() const;
  void set_run(std::unique_ptr<Run> next);

  Engine& engine_;
  protocol::Channel channel_;
  std::optional<protocol::Failure> failure_;  // Of a message that has no reply.
  std::mutex mutex_;                          // For changing the two below.
  std::unique_ptr<Run> run_;
  bool hung_up_ = false;
  std::chrono::steady_clock::time_point excused_until_;
};

}  // namespace pg_gpu::engine
