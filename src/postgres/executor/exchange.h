#pragma once

#include <chrono>
#include <optional>

#include "postgres/executor/exit.h"
#include "protocol/messages.h"

namespace pg_gpu::postgres {

using Milliseconds = std::chrono::duration<double, std::milli>;

struct Patience {
  int for_engine_ms;  // If it is starting.
  // For all of a whole statement's run. Of a part's, only for what the backend computes.
  std::optional<Milliseconds> for_work;
};

// One run, as the engine sees it: sends the inputs and `run`, and answers questions until the
// result comes. Throws DeviceFailure.
protocol::Result exchange_with_engine(ExitState& state, protocol::Message& run, Patience patience);

}  // namespace pg_gpu::postgres
