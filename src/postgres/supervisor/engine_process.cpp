#include "postgres/supervisor/engine_process.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace pg_gpu::postgres {
namespace {

void check(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category());
}

struct SpawnOptions {
  SpawnOptions() {
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&files);
  }
  SpawnOptions(const SpawnOptions&) = delete;
  SpawnOptions& operator=(const SpawnOptions&) = delete;
  ~SpawnOptions() {
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
  }

  posix_spawnattr_t attributes{};
  posix_spawn_file_actions_t files{};
};

// Otherwise it would ignore what PostgreSQL ignores, and get what is sent to the worker's group.
void detach_from_signals(posix_spawnattr_t& attributes) {
  sigset_t signals;
  sigfillset(&signals);
  sigdelset(&signals, SIGXFSZ);  // Still ignored, so that a write past `ulimit -f` only fails.
  check(posix_spawnattr_setsigdefault(&attributes, &signals));
  sigemptyset(&signals);
  check(posix_spawnattr_setsigmask(&attributes, &signals));
  check(posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK));
}

}  // namespace

pid_t spawn_engine(const std::string& program, const protocol::Descriptor& input) {
  // A dead engine's children must come to us. A postmaster that is process 1 would adopt them, take
  // one that is killed for a crashed backend, and restart the server.
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) check(errno);

  SpawnOptions options;
  detach_from_signals(options.attributes);
  check(posix_spawn_file_actions_adddup2(&options.files, input.get(), STDIN_FILENO));
  check(posix_spawn_file_actions_addclosefrom_np(&options.files, STDERR_FILENO + 1));

  std::string name = program;
  const std::array<char*, 2> arguments{name.data(), nullptr};
  pid_t engine = 0;
  check(posix_spawn(&engine, program.c_str(), &options.files, &options.attributes, arguments.data(),
                    environ));
  return engine;
}

bool has_exited(pid_t engine) {
  siginfo_t child{};
  return waitid(P_PID, engine, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid != 0;
}

bool is_stopped(pid_t engine) {
  siginfo_t child{};
  return waitid(P_PID, engine, &child, WSTOPPED | WNOHANG | WNOWAIT) == 0 && child.si_pid != 0;
}

int reap_engine(pid_t engine) {
  kill(-engine, SIGKILL);
  int status = 0;
  while (waitpid(engine, &status, 0) < 0 && errno == EINTR) {
  }
  // Its compilers have been sent SIGKILL by now. A daemon that one of them started has not.
  for (int waited_ms = 0; waited_ms < 1000;) {
    const pid_t reaped = waitpid(-1, nullptr, WNOHANG);
    if (reaped < 0) break;
    if (reaped > 0) continue;
    usleep(1000);
    ++waited_ms;
  }
  return status;
}

}  // namespace pg_gpu::postgres
