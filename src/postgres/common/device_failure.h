#pragma once

#include "protocol/messages.h"

namespace pg_gpu::postgres {

// The device cannot give the answer, and the native plan must. Nothing of PostgreSQL's is amiss.
struct DeviceFailure {
  protocol::Failure failure;
  bool engine_lost = false;  // It died or is not up yet, and another may follow.
};

inline DeviceFailure missed_deadline() {
  return {{protocol::FailureKind::too_slow, "the device missed its deadline"}};
}

}  // namespace pg_gpu::postgres
