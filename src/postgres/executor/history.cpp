#include "postgres/executor/history.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "postgres/common/postgres.h"
#include "postgres/common/shared_memory.h"
#include "postgres/link/engine_state.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr std::uint32_t tolerated_failures = 1;
constexpr int retry_after_ms = 5 * 60 * 1000;
// An engine that is killed from outside takes innocent fragments with it, and that happens in
// bursts.
constexpr std::uint32_t barring_crashes = 3;
constexpr std::uint32_t barring_losses = 20;
constexpr int barred_for_ms = 60 * 60 * 1000;

// There is no lock: a race or a collision costs one needless try, or one needless native plan.
struct Entry {
  std::atomic<std::uint64_t> fingerprint;
  std::atomic<std::uint32_t> failures;
  std::atomic<TimestampTz> last_failure;
  std::atomic<TimestampTz> compiled_at;
  std::atomic<std::uint32_t> losses;
  std::atomic<std::uint32_t> earlier_crashes;  // Of all engines, before the first of those.
};
using Entries = std::array<Entry, 1024>;

Entries* entries = nullptr;

Entry& entry_for(std::uint64_t fingerprint) { return (*entries)[fingerprint % entries->size()]; }

Entry& claim_entry(std::uint64_t fingerprint) {
  Entry& entry = entry_for(fingerprint);
  if (entry.fingerprint.exchange(fingerprint) != fingerprint) {
    entry.failures = 0;
    entry.compiled_at = 0;
    entry.losses = 0;
  }
  return entry;
}

}  // namespace

void reserve_history() {
  reserve_shared_area({
      .name = "pg_gpu history",
      .size = [] { return sizeof(Entries); },
      .attach = [](void* memory, LWLock* /*lock*/,
                   bool /*fresh*/) { entries = static_cast<Entries*>(memory); },
  });
}

void remember_failure(std::uint64_t fingerprint) {
  Entry& entry = claim_entry(fingerprint);
  entry.last_failure = GetCurrentTimestamp();
  ++entry.failures;
}

void remember_loss(std::uint64_t fingerprint, std::uint32_t earlier_crashes) {
  Entry& entry = claim_entry(fingerprint);
  entry.last_failure = GetCurrentTimestamp();
  if (entry.losses++ == 0) entry.earlier_crashes = earlier_crashes;
}

void remember_compiling(std::uint64_t fingerprint, double expected_ms) {
  claim_entry(fingerprint).compiled_at =
      TimestampTzPlusMilliseconds(GetCurrentTimestamp(), static_cast<int64>(expected_ms));
}

void remember_success(std::uint64_t fingerprint) {
  Entry& entry = entry_for(fingerprint);
  if (entry.fingerprint == fingerprint) entry.fingerprint = 0;
}

bool is_barred(std::uint64_t fingerprint) {
  const Entry& entry = entry_for(fingerprint);
  if (entry.fingerprint != fingerprint) return false;
  const std::uint32_t crashes =
      std::min(entry.losses.load(), engine_crashes() - entry.earlier_crashes);
  return (crashes >= barring_crashes || entry.losses >= barring_losses) &&
         !TimestampDifferenceExceeds(entry.last_failure, GetCurrentTimestamp(), barred_for_ms);
}

const char* reason_to_avoid(std::uint64_t fingerprint) {
  if (is_barred(fingerprint)) return crashes_the_engine;
  const Entry& entry = entry_for(fingerprint);
  const bool keeps_failing =
      entry.fingerprint == fingerprint && entry.failures > tolerated_failures &&
      !TimestampDifferenceExceeds(entry.last_failure, GetCurrentTimestamp(), retry_after_ms);
  return keeps_failing ? "the fragment keeps falling back" : nullptr;
}

bool is_compiling(std::uint64_t fingerprint) {
  const Entry& entry = entry_for(fingerprint);
  return entry.fingerprint == fingerprint && GetCurrentTimestamp() < entry.compiled_at;
}

}  // namespace pg_gpu::postgres
