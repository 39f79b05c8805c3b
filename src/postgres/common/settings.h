#pragma once

#include <cstdint>

#include "protocol/messages.h"

namespace pg_gpu::postgres {

enum class Offload : std::uint8_t { off, by_cost, always };

void define_settings();

Offload offload_setting();
Offload elimination_setting();
Offload host_setting();
protocol::Compile compile_setting();
bool learn_setting();
bool trace_setting();
double verify_sample_rate();
std::uint64_t forced_piece_bytes();
int max_cached_segments();
double upkeep_share();  // From 0 to 1.

// The server's settings, with no token yet.
protocol::EngineSettings engine_settings();

}  // namespace pg_gpu::postgres
