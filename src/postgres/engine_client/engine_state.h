#pragma once

// What the supervisor tells all backends about the engine, through shared memory.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/messages.h"

namespace pg_gpu::postgres {

enum class EnginePhase : std::uint8_t { starting, running, unavailable };

struct EngineState {
  EnginePhase phase = EnginePhase::starting;
  int pid = 0;                                   // While running.
  std::optional<protocol::DeviceStatus> device;  // Of the last engine that ran, unless unavailable.
  std::string reason;                            // Why it is unavailable.
};

// Only while the library is being preloaded.
void reserve_engine_state();

// These raise and throw nothing but std::bad_alloc.

EngineState engine_state();
// The engine's device, from shared memory, with no message sent. Nothing if there is none to be
// had, or none has started yet; it stays known while an engine restarts.
std::optional<protocol::DeviceStatus> known_device();
// Whether an engine is running or on its way: false once the supervisor has found no device.
bool engine_expected();

void publish_engine_running(int pid, const protocol::DeviceStatus& device);
void publish_engine_starting();
// How many engines have died of a fault of their own, rather than by a kill.
std::uint32_t engine_crashes();
void count_engine_crash();
void publish_engine_unavailable(std::string_view reason);

}  // namespace pg_gpu::postgres
