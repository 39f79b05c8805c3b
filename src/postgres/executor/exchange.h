#pragma once

#include <chrono>
#include <optional>

#include "postgres/executor/exit.h"
#include "protocol/messages.h"

namespace pg_gpu::postgres {

struct Patience {
  int for_engine_ms;  // If it is starting.
  std::optional<std::chrono::duration<double, std::milli>> for_tables;
  bool also_for_result = false;  // That time is for the whole run.
};

// One run, as the engine sees it: sends the inputs and `run`, and answers questions until the
// result comes. Throws DeviceFailure.
protocol::Result exchange_with_engine(ExitState& state, protocol::Message& run, Patience patience);

}  // namespace pg_gpu::postgres
