// The engine's executable. A background worker starts it in the data directory; see
// protocol::EngineSettings.

#include <fcntl.h>
#include <malloc.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>
#include <thread>

#include "device/limits.h"
#include "engine/server/failures.h"
#include "engine/server/group_access.h"
#include "engine/server/memory_guard.h"
#include "engine/server/server.h"

namespace pg_gpu::engine {
namespace {

std::atomic<Engine*> serving = nullptr;

// A thread that does nothing else, so that no stuck kernel can keep the process alive.
void exit_with_supervisor() {
  std::thread([] {
    pollfd lifeline{STDIN_FILENO, POLLRDHUP, 0};
    while (poll(&lifeline, 1, -1) != 1) {
    }
    // They would die anyway, but as orphans, which a postmaster that is process 1 takes for crashed
    // backends.
    if (Engine* engine = serving) {
      engine->compilers().close(std::chrono::steady_clock::now() + std::chrono::milliseconds(500));
    }
    std::_Exit(EXIT_SUCCESS);
  }).detach();
}

// An engine that is slow to exit still holds its device's memory.
protocol::Descriptor wait_for_predecessor() {
  protocol::Descriptor lock(open(protocol::lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666));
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
        if (Coprocessor* host = engine.coprocessor()) host->tidy();
      }
    });
  }).detach();
}

void guard_memory(Engine& engine) {
  std::thread([&engine, cgroup = machine::Cgroup()] {
    for (std::chrono::milliseconds pause(100);; std::this_thread::sleep_for(pause)) {
      failure_of([&] { pause = keep_within(cgroup, engine); });
    }
  }).detach();
}

// Shares and compresses them, in at most a tenth of the time.
void shrink_texts(Engine& engine) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  std::thread([&engine] {
    bool has_waited = false;
    for (Clock::duration pause = 500ms;; std::this_thread::sleep_for(pause)) {
      const Clock::time_point started = Clock::now();
      bool is_done = false;
      const auto shrink = [&] {
        TextSharing& sharing = engine.text_sharing();
        TextCompression& compression = engine.text_compression();
        is_done = !sharing.is_due() || sharing.share(*engine.processor().borrow_queue());
        // Sharing saves more, and so gets a second try if it has lacked memory.
        if ((is_done || has_waited) && compression.is_due())
          compression.compress(*engine.processor().borrow_queue());
        has_waited = !is_done;
      };
      failure_of(shrink);
      pause = std::max<Clock::duration>(is_done ? 500ms : 10s, 9 * (Clock::now() - started));
    }
  }).detach();
}

void adjust_process() {
  // A killed compiler's children come here, so that its place is free only once they are gone.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // If memory runs out, the kernel should kill this process and not a backend.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // It has a socket for each backend.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// malloc keeps what each thread frees for that thread, which would count against no limit. But
// threads that share an arena wait for each other.
void limit_idle_memory(const device::Budgets& budgets, std::uint64_t threads) {
  constexpr std::uint64_t bytes_for_each_arena = std::uint64_t{256} << 20;
  mallopt(M_ARENA_MAX, static_cast<int>(std::max(budgets.host.limit() / bytes_for_each_arena + 1,
                                                 std::min<std::uint64_t>(threads / 2, 8))));
}

void note_lowered_limit(const char* name, std::uint64_t setting,
                        const device::MemoryBudget& budget) {
  if (budget.limit() >= setting) return;
  log_line(std::string(name) + " is lowered to " + std::to_string(budget.limit() >> 20) +
           " MB, to fit the server's cgroup and the device");
}

void serve(protocol::Channel& supervisor) {
  const auto settings = std::get<protocol::EngineSettings>(supervisor.receive());
  exit_with_supervisor();
  adjust_process();
  const protocol::Descriptor lock = wait_for_predecessor();
  extend_group_access(".", settings.kernel_cache);
  // oneTBB does not know of a cgroup's quota.
  const tbb::global_control threads(
      tbb::global_control::max_allowed_parallelism,
      std::min<std::size_t>(device::thread_limit(settings, machine::resources()),
                            tbb::info::default_concurrency()));
  Engine engine(settings, device::open_device(settings));
  const device::Budgets& budgets = engine.device().budgets();
  note_lowered_limit("pg_gpu.memory_limit", settings.memory_limit, budgets.device);
  note_lowered_limit("pg_gpu.host_memory_limit", settings.host_memory_limit, budgets.host);
  limit_idle_memory(budgets, engine.threads());
  const protocol::Descriptor listener = protocol::listen_at(protocol::socket_path);
  supervisor.send(engine.status());
  answer_roll_calls(supervisor, engine);
  guard_memory(engine);
  shrink_texts(engine);
  serving = &engine;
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
