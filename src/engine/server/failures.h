#pragma once

#include <functional>
#include <optional>
#include <string>

#include "protocol/messages.h"

namespace pg_gpu::engine {

// To the server's log.
void log_line(const std::string& text);

// Does the work, and returns what a backend should be told if it throws. Ends the process if the
// device is lost.
std::optional<protocol::Failure> failure_of(const std::function<void()>& work);

}  // namespace pg_gpu::engine
