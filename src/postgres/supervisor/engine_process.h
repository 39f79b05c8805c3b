#pragma once

#include <sys/types.h>
#include <string>

#include "protocol/channel.h"

namespace pg_gpu::postgres {

// Starts `program` in a session of its own, with `input` as its standard input, and with nothing
// else of the server's but its log, directory, umask and environment. Throws std::system_error.
pid_t spawn_engine(const std::string& program, const protocol::Descriptor& input);

// Leaves it to be reaped, so that its number cannot pass to another process.
bool has_exited(pid_t engine);
bool is_stopped(pid_t engine);

// Kills the engine, and reaps it and the compilers, which die with it. Returns its status, as
// waitpid does.
int reap_engine(pid_t engine);

}  // namespace pg_gpu::postgres
