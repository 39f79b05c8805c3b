// The view gpu.devices.

#include <array>
#include <optional>

#include "postgres/common/guard.h"
#include "postgres/link/connection.h"
#include "postgres/link/engine_state.h"

extern "C" {
#include "fmgr.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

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

void put_row(const ReturnSetInfo& result, const protocol::DeviceStatus& device,
             std::optional<int> engine_pid) {
  std::array values{
      CStringGetTextDatum(device.name.c_str()), CStringGetTextDatum(device.kind.c_str()),
      UInt32GetDatum(device.threads),           UInt64GetDatum(device.memory_used),
      UInt64GetDatum(device.memory_allowed),    UInt64GetDatum(device.cache_allowed),
      Int32GetDatum(engine_pid.value_or(0))};
  std::array nulls{false, false, device.kind != "host", !engine_pid, false, false, !engine_pid};
  if (result.setDesc->natts != static_cast<int>(values.size())) {
    elog(ERROR, "gpu.read_devices does not match the loaded version of pg_gpu");
  }
  tuplestore_putvalues(result.setResult, result.setDesc, values.data(), nulls.data());
}

void list_devices(const ReturnSetInfo& result) {
  const std::optional<protocol::DeviceStatus> answer = ask_engine();
  EngineState state = engine_state();
  if (state.phase == EnginePhase::unavailable) {
    call_postgres(
        [&] { ereport(NOTICE, errmsg("pg_gpu has no device: %s", state.reason.c_str())); });
  }
  if (!state.device) return;

  std::optional<int> engine_pid;
  if (answer && state.phase == EnginePhase::running && answer->token == state.device->token) {
    engine_pid = state.pid;
    state.device->memory_used = answer->memory_used;
  }
  call_postgres([&] { put_row(result, *state.device, engine_pid); });
}

}  // namespace

extern "C" Datum pg_gpu_read_devices(PG_FUNCTION_ARGS) {
  InitMaterializedSRF(fcinfo, 0);
  called_by_postgres([&] { list_devices(*reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)); });
  return 0;
}

}  // namespace pg_gpu::postgres
