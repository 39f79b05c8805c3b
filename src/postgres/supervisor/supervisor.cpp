#include "postgres/supervisor/supervisor.h"

#include <poll.h>
#include <sys/wait.h>
#include <algorithm>
#include <chrono>
#include <csignal>
#include <random>
#include <system_error>

#include "postgres/common/guard.h"
#include "postgres/common/settings.h"
#include "postgres/common/workers.h"
#include "postgres/costs/models.h"
#include "postgres/costs/waits.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/engine_client/wait.h"
#include "postgres/supervisor/cost_upkeep.h"
#include "postgres/supervisor/engine_process.h"

extern "C" {
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"

PGDLLEXPORT void pg_gpu_supervisor_main(Datum argument);
}

namespace pg_gpu::postgres {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto shortest_start_interval = 100ms;
constexpr int most_interval_doublings = 9;  // To about a minute.
constexpr int failed_starts_worth_waiting_for = 3;
constexpr auto longest_start_worth_waiting_for = 10s;
// After a fault, a GPU may refuse to be opened for a while.
constexpr auto time_for_device_to_return = 5min;
constexpr auto time_to_exit = 1s;
constexpr auto tick = 200ms;
// Silence is counted in ticks, so that a pause of the whole machine is not held against the engine.
// One that is stopped will not come back; one that is silent may only be short of memory or cores.
constexpr int ticks_if_stopped = 5;
constexpr int ticks_if_silent = 75;
constexpr int ticks_if_starting = 300;

// The engine of the moment. Not on the stack, because a worker exits without unwinding.
pid_t engine = 0;
std::optional<protocol::Channel> control;
bool is_serving = false;
int silent_ticks = 0;

// Of the last engine that served.
bool was_on_gpu = false;
Clock::time_point device_expected_until = Clock::time_point::min();

void log_line(int level, const std::string& text) {
  call_postgres([&] { ereport(level, errmsg("%s", text.c_str())); });
}

void heed_signals() {
  call_postgres([] {
    // Status 1, so that the postmaster starts another worker unless it is shutting down itself.
    if (ShutdownRequestPending) proc_exit(1);
    if (ConfigReloadPending) {
      ConfigReloadPending = false;
      ProcessConfigFile(PGC_SIGHUP);
    }
  });
}

void sleep_until(Clock::time_point end) {
  for (auto now = Clock::now(); now < end; now = Clock::now()) {
    heed_signals();
    wait_for_latch(std::chrono::ceil<std::chrono::milliseconds>(end - now));
  }
}

// The socket alone would not tell of the engine's death while one of its children holds the end.
void watch_engine(int socket, short poll_events) {
  heed_signals();
  pollfd watched{socket, poll_events, 0};
  if (has_exited(engine) && poll(&watched, 1, 0) == 0) throw protocol::ChannelError("it exited");
  wait_for_socket(socket, poll_events, tick);
  const int ticks_if_running = is_serving ? ticks_if_silent : ticks_if_starting;
  if (++silent_ticks > (is_stopped(engine) ? ticks_if_stopped : ticks_if_running)) {
    log_line(WARNING, "pg_gpu engine does not answer, and will be killed");
    kill(engine, SIGKILL);
    throw protocol::ChannelError("it hangs");
  }
}

std::uint64_t make_token() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>(1, UINT64_MAX)(entropy);
}

std::string engine_program() { return std::string(pkglib_path) + "/pg_gpu_engine"; }

// Returns the engine's first message.
protocol::Message start_engine(bool expects_device) {
  silent_ticks = 0;
  {
    auto [our_end, its_end] = protocol::socket_pair();
    engine = spawn_engine(engine_program(), its_end);
    control.emplace(std::move(our_end), watch_engine);
  }
  protocol::EngineSettings settings = engine_settings();
  settings.token = make_token();
  if (expects_device && was_on_gpu && settings.device == "auto") settings.device = "cuda";
  control->send(settings);
  return control->receive();
}

// Closing its socket asks the engine to exit. Returns its status, as waitpid does.
int stop_engine() {
  control.reset();
  const auto deadline = Clock::now() + time_to_exit;
  while (!has_exited(engine) && Clock::now() < deadline) pg_usleep(1000);
  return reap_engine(std::exchange(engine, 0));
}

std::string describe_exit(int status) {
  char* description = call_postgres([&] { return wait_result_to_str(status); });
  std::string copy = description;
  pfree(description);
  return copy;
}

void sample_for_a_tick() {
  const auto end = Clock::now() + tick;
  for (auto now = Clock::now(); now < end && !has_exited(engine); now = Clock::now()) {
    heed_signals();
    wait_for_latch(
        std::min(sample_waits(), std::chrono::ceil<std::chrono::milliseconds>(end - now)));
  }
}

void watch_until_it_ends() {
  CostUpkeep cost_upkeep;
  try {
    while (true) {
      silent_ticks = 0;
      control->send(protocol::DescribeDevice{});
      control->receive();
      cost_upkeep.tend();
      sample_for_a_tick();
    }
  } catch (const protocol::ChannelError&) {
    return;
  }
}

void serve(const protocol::DeviceStatus& device) {
  restore_models(device);
  publish_engine_running(engine, device);
  log_line(LOG, "pg_gpu engine (PID " + std::to_string(engine) + ") started on device \"" +
                    device.name + '"');
  is_serving = true;
  watch_until_it_ends();
  is_serving = false;
  was_on_gpu = device.kind == "cuda";
  device_expected_until = Clock::now() + time_for_device_to_return;
  publish_engine_starting();
  const int status = stop_engine();
  const bool was_killed =
      WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM);
  if (!was_killed) count_engine_crash();
  log_line(LOG, "pg_gpu engine stopped, and will be restarted: " + describe_exit(status));
}

// Runs one engine to its end. Returns the reason if it did not get as far as serving.
std::optional<protocol::Failure> run_engine(bool expects_device) {
  protocol::Failure failure{protocol::FailureKind::internal, "its first message was out of turn"};
  try {
    const protocol::Message greeting = start_engine(expects_device);
    if (const auto* device = std::get_if<protocol::DeviceStatus>(&greeting)) {
      serve(*device);
      return std::nullopt;
    }
    if (const auto* refusal = std::get_if<protocol::Failure>(&greeting)) failure = *refusal;
  } catch (const protocol::ChannelError& error) {
    failure.reason = error.what();
  } catch (const std::system_error& error) {
    failure.reason = engine_program() + ": " + error.what();
  }
  if (engine == 0) return failure;
  const int status = stop_engine();
  if (failure.kind != protocol::FailureKind::no_device) {
    failure.reason += " (" + describe_exit(status) + ")";
  }
  return failure;
}

// The worker stays, so that the postmaster starts it again after a crash has reset shared memory.
[[noreturn]] void give_up(const std::string& reason) {
  publish_engine_unavailable(reason);
  log_line(WARNING, "pg_gpu has no device, so all queries run natively: " + reason);
  while (true) sleep_until(Clock::now() + 1h);
}

void supervise() {
  publish_engine_starting();
  int failed_starts = 0;
  while (true) {
    const auto started = Clock::now();
    const bool expects_device = started < device_expected_until;
    const std::optional<protocol::Failure> failure = run_engine(expects_device);
    failed_starts = failure ? failed_starts + 1 : 0;
    if (failure) {
      if (failure->kind == protocol::FailureKind::no_device && !expects_device)
        give_up(failure->reason);
      const std::string report = "engine could not start: " + failure->reason;
      log_line(WARNING, "pg_gpu " + report);
      if (failed_starts >= failed_starts_worth_waiting_for ||
          Clock::now() - started > longest_start_worth_waiting_for) {
        publish_engine_unavailable("the " + report);
      }
    }
    const int doublings = std::min(failed_starts, most_interval_doublings);
    sleep_until(started + shortest_start_interval * (1 << doublings));
  }
}

void on_worker_exit(int /*code*/, Datum /*argument*/) {
  called_by_postgres(save_models_if_changed);
  if (engine == 0) return;
  publish_engine_starting();
  stop_engine();
}

// PostgreSQL's versions differ in what they pass.
template <typename... Details>
void on_child_signal(Details... /*signal*/) {
  const int saved_errno = errno;
  SetLatch(MyLatch);
  errno = saved_errno;
}

}  // namespace

void register_supervisor() {
  BackgroundWorker worker = describe_worker("pg_gpu supervisor", "pg_gpu_supervisor_main");
  worker.bgw_restart_time = 1;
  RegisterBackgroundWorker(&worker);
}

extern "C" void pg_gpu_supervisor_main(Datum /*argument*/) {
  pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGCHLD, on_child_signal);
  BackgroundWorkerUnblockSignals();
  before_shmem_exit(on_worker_exit, 0);
  called_by_postgres(supervise);
}

}  // namespace pg_gpu::postgres
