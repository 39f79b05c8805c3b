#pragma once

#include <cstdint>

#include "protocol/messages.h"

namespace pg_gpu::postgres {

enum class Offload : std::uint8_t { off, by_cost, always };

void define_settings();

Offload offload_setting();
bool trace_setting();

// The server's settings, with no token yet.
protocol::EngineSettings engine_settings();

}  // namespace pg_gpu::postgres
