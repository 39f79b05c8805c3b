#pragma once

#include <chrono>
#include <optional>

#include "postgres/executor/fragment_root.h"
#include "protocol/messages.h"

namespace pg_gpu::postgres {

struct Patience {
  int for_engine_ms;  // If it is starting.
  std::optional<std::chrono::steady_clock::duration> for_work;
  double for_loading_ms = INFINITY;   // A part of that.
  double for_callback_ms = INFINITY;  // Another, by the prediction of one callback.
};

// One run, as the engine sees it: sends the inputs and `run`, and answers callbacks until the
// result comes. Throws DeviceFailure.
protocol::Result exchange_with_engine(FragmentState& state, protocol::Message& run,
                                      Patience patience);

}  // namespace pg_gpu::postgres
