#pragma once

#include <stdexcept>
#include <string>

#include "protocol/messages.h"

namespace pg_gpu::device {

// Ends a run, which the backend then answers natively. The engine goes on.
class RunFailure : public std::runtime_error {
 public:
  RunFailure(protocol::FailureKind kind, const std::string& reason)
      : std::runtime_error(reason), kind_(kind) {}

  protocol::FailureKind kind() const { return kind_; }
  bool is_out_of_memory() const { return kind_ == protocol::FailureKind::out_of_memory; }

 private:
  protocol::FailureKind kind_;
};

inline RunFailure unrepresentable(const std::string& reason) {
  return {protocol::FailureKind::unrepresentable, reason};
}

inline RunFailure out_of_memory(const std::string& reason) {
  return {protocol::FailureKind::out_of_memory, reason};
}

inline RunFailure cancelled() { return {protocol::FailureKind::internal, "cancelled"}; }

// The device is of no further use to this process, which must end so that another can take over.
struct DeviceLost : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace pg_gpu::device
