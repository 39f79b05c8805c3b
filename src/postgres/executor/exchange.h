#pragma once

#include "postgres/executor/exit.h"
#include "protocol/messages.h"

namespace pg_gpu::postgres {

// One run, as the engine sees it: sends the inputs and `run`, and answers questions until the
// result comes. Throws DeviceFailure.
protocol::Result exchange_with_engine(ExitState& state, const protocol::Message& run,
                                      int patience_ms);

}  // namespace pg_gpu::postgres
