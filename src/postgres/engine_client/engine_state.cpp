#include "postgres/engine_client/engine_state.h"

#include <array>
#include <atomic>

#include "postgres/common/ascii.h"
#include "postgres/common/shared_memory.h"

extern "C" {
#include "miscadmin.h"
}

namespace pg_gpu::postgres {
namespace {

// All zeros is an engine that is starting for the first time.
struct SharedState {
  EnginePhase phase;
  int pid;
  std::uint64_t token;  // 0 if no device is known.
  std::array<char, 256> name;
  std::array<char, 16> kind;
  std::uint32_t threads;
  bool has_coprocessor;
  std::uint64_t memory_allowed;
  std::uint64_t cache_allowed;
  std::uint64_t host_memory_allowed;
  std::array<char, 512> reason;
};

struct Area {
  SharedState state;
  std::atomic<std::uint32_t> crashes;
};

Area* shared = nullptr;
LWLock* shared_lock = nullptr;

void attach(void* memory, LWLock* lock, bool /*fresh*/) {
  shared = static_cast<Area*>(memory);
  shared_lock = lock;
}

SharedState read_shared() {
  LWLockAcquire(shared_lock, LW_SHARED);
  const SharedState state = shared->state;
  LWLockRelease(shared_lock);
  return state;
}

void write_shared(const SharedState& state) {
  LWLockAcquire(shared_lock, LW_EXCLUSIVE);
  shared->state = state;
  LWLockRelease(shared_lock);
}

}  // namespace

void reserve_engine_state() {
  reserve_shared_area({"pg_gpu engine", [] { return sizeof(Area); }, attach});
}

EngineState engine_state() {
  if (!IsUnderPostmaster) {
    return {EnginePhase::unavailable, 0, std::nullopt, "single-user mode has no engine"};
  }
  const SharedState state = read_shared();
  EngineState result{state.phase, state.pid, std::nullopt, state.reason.data()};
  if (state.token != 0) {
    result.device = {.token = state.token,
                     .name = state.name.data(),
                     .kind = state.kind.data(),
                     .threads = state.threads,
                     .memory_allowed = state.memory_allowed,
                     .cache_allowed = state.cache_allowed,
                     .host_memory_allowed = state.host_memory_allowed,
                     .has_coprocessor = state.has_coprocessor};
  }
  return result;
}

std::optional<protocol::DeviceStatus> known_device() { return engine_state().device; }

bool engine_expected() { return engine_state().phase != EnginePhase::unavailable; }

void publish_engine_running(int pid, const protocol::DeviceStatus& device) {
  SharedState state{};
  state.phase = EnginePhase::running;
  state.pid = pid;
  state.token = device.token;
  store_as_ascii(state.name, device.name);
  store_as_ascii(state.kind, device.kind);
  state.threads = device.threads;
  state.has_coprocessor = device.has_coprocessor;
  state.memory_allowed = device.memory_allowed;
  state.cache_allowed = device.cache_allowed;
  state.host_memory_allowed = device.host_memory_allowed;
  write_shared(state);
}

// The supervisor is the only writer, so nothing changes between the read and the write.
void publish_engine_starting() {
  SharedState state = read_shared();
  state.phase = EnginePhase::starting;
  state.pid = 0;
  write_shared(state);
}

std::uint32_t engine_crashes() { return shared->crashes; }

void count_engine_crash() { ++shared->crashes; }

void publish_engine_unavailable(std::string_view reason) {
  SharedState state{};
  state.phase = EnginePhase::unavailable;
  store_as_ascii(state.reason, reason);
  write_shared(state);
}

}  // namespace pg_gpu::postgres
