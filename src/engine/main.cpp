// The engine's executable. A background worker starts it in the data directory; see
// protocol::EngineSettings.

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>
#include <thread>

#include "engine/failures.h"
#include "engine/server.h"

namespace pg_gpu::engine {
namespace {

// A thread that does nothing else, so that no stuck kernel can keep the process alive.
void exit_with_supervisor() {
  std::thread([] {
    pollfd lifeline{STDIN_FILENO, POLLRDHUP, 0};
    while (poll(&lifeline, 1, -1) != 1) {
    }
    std::_Exit(EXIT_SUCCESS);
  }).detach();
}

// An engine that is slow to exit still holds its device's memory.
protocol::Descriptor wait_for_predecessor() {
  protocol::Descriptor lock(open(protocol::lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (flock(lock.get(), LOCK_EX) != 0) {
    throw std::system_error(errno, std::generic_category(), protocol::lock_path);
  }
  return lock;
}

// For the supervisor, which kills an engine that falls silent. They are also the engine's clock.
void answer_roll_calls(protocol::Channel& supervisor, Engine& engine) {
  std::thread([&] {
    failure_of([&] {
      for (;;) {
        supervisor.receive();
        supervisor.send(protocol::Done{});
        if (HostBeside* host = engine.host_beside()) host->tidy();
      }
    });
  }).detach();
}

void adjust_process() {
  umask(S_IRWXG | S_IRWXO);  // Even where the server lets its group read its files.
  // If memory runs out, the kernel should kill this process and not a backend.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // It has a socket for each backend.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// malloc keeps what each thread frees for that thread, which would count against no limit.
void limit_idle_memory(const device::Budgets& budgets) {
  constexpr std::uint64_t bytes_for_each_arena = std::uint64_t{256} << 20;
  mallopt(M_ARENA_MAX, static_cast<int>(budgets.host.limit() / bytes_for_each_arena + 1));
}

void serve(protocol::Channel& supervisor) {
  const auto settings = std::get<protocol::EngineSettings>(supervisor.receive());
  exit_with_supervisor();
  adjust_process();
  const protocol::Descriptor lock = wait_for_predecessor();
  Engine engine(settings, device::open_device(settings));
  limit_idle_memory(engine.device().budgets());
  const protocol::Descriptor listener = protocol::listen_at(protocol::socket_path);
  supervisor.send(engine.status());
  answer_roll_calls(supervisor, engine);
  serve_connections(engine, listener);
}

}  // namespace
}  // namespace pg_gpu::engine

int main() {
  using namespace pg_gpu;
  protocol::Channel supervisor{protocol::Descriptor(STDIN_FILENO)};
  const auto failure = engine::failure_of([&] { engine::serve(supervisor); });
  if (failure && engine::failure_of([&] { supervisor.send(*failure); })) {
    engine::log_line("this program is started by the pg_gpu extension, not by hand");
  }
  return EXIT_FAILURE;
}
