#pragma once

#include "engine/server/engine.h"
#include "protocol/channel.h"

namespace pg_gpu::engine {

// Gives each connection a thread, and cancels the work of those that close.
[[noreturn]] void serve_connections(Engine& engine, const protocol::Descriptor& listener);

}  // namespace pg_gpu::engine
