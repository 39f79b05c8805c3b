#include "postgres/executor/failure_memory.h"

#include <array>
#include <atomic>

#include "postgres/common/postgres.h"
#include "postgres/common/shared_memory.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr std::uint32_t tolerated_failures = 1;
constexpr int retry_after_ms = 5 * 60 * 1000;

// There is no lock: a race or a collision costs one needless try, or one needless native plan.
struct Entry {
  std::atomic<std::uint64_t> fingerprint;
  std::atomic<std::uint32_t> failures;
  std::atomic<TimestampTz> last_failure;
};
using Entries = std::array<Entry, 1024>;

Entries* entries = nullptr;

Entry& entry_for(std::uint64_t fingerprint) { return (*entries)[fingerprint % entries->size()]; }

}  // namespace

void reserve_failure_memory() {
  reserve_shared_area({
      .name = "pg_gpu failures",
      .size = [] { return sizeof(Entries); },
      .attach = [](void* memory, LWLock* /*lock*/,
                   bool /*fresh*/) { entries = static_cast<Entries*>(memory); },
  });
}

void remember_failure(std::uint64_t fingerprint) {
  Entry& entry = entry_for(fingerprint);
  if (entry.fingerprint.exchange(fingerprint) != fingerprint) entry.failures = 0;
  entry.last_failure = GetCurrentTimestamp();
  ++entry.failures;
}

void remember_success(std::uint64_t fingerprint) {
  Entry& entry = entry_for(fingerprint);
  if (entry.fingerprint == fingerprint) entry.fingerprint = 0;
}

bool keeps_failing(std::uint64_t fingerprint) {
  const Entry& entry = entry_for(fingerprint);
  return entry.fingerprint == fingerprint && entry.failures > tolerated_failures &&
         !TimestampDifferenceExceeds(entry.last_failure, GetCurrentTimestamp(), retry_after_ms);
}

}  // namespace pg_gpu::postgres
