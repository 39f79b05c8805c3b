#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

#include "protocol/channel.h"

namespace pg_gpu::protocol {

// For a system call that has just failed.
[[noreturn]] inline void throw_system_error(std::string_view action) {
  const std::string cause = std::generic_category().message(errno);
  throw ChannelError("could not " + std::string(action) + ": " + cause);
}

}  // namespace pg_gpu::protocol
