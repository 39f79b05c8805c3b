// The view gpu.devices.

#include <optional>

#include "postgres/common/guard.h"
#include "postgres/common/result_rows.h"
#include "postgres/engine_client/connection.h"
#include "postgres/engine_client/engine_state.h"

extern "C" {
PG_FUNCTION_INFO_V1(pg_gpu_read_devices);
}

namespace pg_gpu::postgres {
namespace {

// So that the view is not empty just after the server has started.
constexpr int first_start_patience_ms = 10000;

// Nothing while the engine is down.
std::optional<protocol::DeviceStatus> ask_engine() {
  try {
    Connection connection(known_device() ? 0 : first_start_patience_ms);
    return connection.request<protocol::DeviceStatus>(protocol::DescribeDevice{});
  } catch (const DeviceFailure&) {
    return std::nullopt;
  }
}

void list_devices(const ResultRows& rows) {
  const std::optional<protocol::DeviceStatus> answer = ask_engine();
  const EngineState state = engine_state();
  if (state.phase == EnginePhase::unavailable) {
    call_postgres(
        [&] { ereport(NOTICE, errmsg("pg_gpu has no device: %s", state.reason.c_str())); });
  }
  if (!state.device) return;

  std::optional<int> engine_pid;
  std::optional<std::uint64_t> memory_used;
  if (answer && state.phase == EnginePhase::running && answer->token == state.device->token) {
    engine_pid = state.pid;
    memory_used = answer->memory_used;
  }
  const protocol::DeviceStatus& device = *state.device;
  call_postgres([&] {
    rows.add(device.name.c_str(), device.kind.c_str(),
             device.threads != 0 ? std::optional(device.threads) : std::nullopt, memory_used,
             device.memory_allowed, device.cache_allowed, engine_pid);
  });
}

}  // namespace

extern "C" Datum pg_gpu_read_devices(PG_FUNCTION_ARGS) {
  const ResultRows rows = ResultRows::start(fcinfo);
  called_by_postgres([&] { list_devices(rows); });
  return 0;
}

}  // namespace pg_gpu::postgres
