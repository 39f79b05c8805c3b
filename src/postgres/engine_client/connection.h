#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "postgres/common/device_failure.h"
#include "protocol/channel.h"

namespace pg_gpu::postgres {

struct EngineLink;

// The use of this backend's connection to the engine for one run or request. Connections are kept
// between uses, and a nested use gets one of its own. One that an exception ends is closed, which
// cancels its work. All waits heed interrupts; all faults of the engine throw DeviceFailure.
class Connection {
 public:
  // Waits at most this long for an engine that is starting.
  explicit Connection(int patience_ms);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // As of when the connection was made. Each engine has a token of its own, and starts empty.
  const protocol::DeviceStatus& device() const;

  // After that, a wait for the engine throws DeviceFailure.
  void give_up_at(std::optional<std::chrono::steady_clock::time_point> deadline);

  void send(const protocol::Message& message);
  void send_encoded(std::string_view message);
  // A Failure is thrown, not returned.
  protocol::Message receive();

  template <typename Reply>
  Reply receive() {
    protocol::Message reply = receive();
    if (auto* expected = std::get_if<Reply>(&reply)) return std::move(*expected);
    throw DeviceFailure{{protocol::FailureKind::internal, "the engine's reply was out of turn"}};
  }

  template <typename Reply>
  Reply request(const protocol::Message& message) {
    send(message);
    return receive<Reply>();
  }

 private:
  std::unique_ptr<EngineLink> link_;
  bool reusable_ = true;  // The engine owes no reply, and holds no open run.
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace pg_gpu::postgres
