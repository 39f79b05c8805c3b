#include "postgres/policy/history.h"

#include <algorithm>

#include "postgres/common/postgres.h"
#include "postgres/common/recent_table.h"
#include "postgres/common/role.h"
#include "postgres/common/shared_memory.h"
#include "postgres/engine_client/engine_state.h"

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

struct Fallbacks {
  std::uint32_t count;  // In a row.
  TimestampTz last;
};

struct Losses {
  std::uint32_t count;            // In a row.
  std::uint32_t earlier_crashes;  // Of all engines, before the first of those.
  TimestampTz last;
};

struct History {
  // A role's constants may make a fragment fail that serves others well.
  RecentTable<Fallbacks, 2048> fallbacks;
  // But a lost engine is everyone's loss, so these all stand under the server's role.
  RecentTable<Losses, 256> losses;
};

History* history = nullptr;
LWLock* history_lock = nullptr;

struct Recalled {
  Fallbacks fallbacks;
  Losses losses;
};

Recalled recall_history(std::uint64_t fingerprint) {
  LWLockAcquire(history_lock, LW_SHARED);
  const Fallbacks* fallbacks = history->fallbacks.find(acting_role(), fingerprint);
  const Losses* losses = history->losses.find(protocol::server_role, fingerprint);
  const Recalled found{fallbacks != nullptr ? *fallbacks : Fallbacks{},
                       losses != nullptr ? *losses : Losses{}};
  LWLockRelease(history_lock);
  return found;
}

template <typename Change>
void change_fallbacks(std::uint64_t fingerprint, const Change& change) {
  LWLockAcquire(history_lock, LW_EXCLUSIVE);
  change(history->fallbacks.at(acting_role(), fingerprint));
  LWLockRelease(history_lock);
}

template <typename Change>
void change_losses(std::uint64_t fingerprint, const Change& change) {
  LWLockAcquire(history_lock, LW_EXCLUSIVE);
  change(history->losses.at(protocol::server_role, fingerprint));
  LWLockRelease(history_lock);
}

}  // namespace

void reserve_history() {
  const auto attach = [](void* memory, LWLock* lock, bool /*fresh*/) {
    history = static_cast<History*>(memory);
    history_lock = lock;
  };
  reserve_shared_area({"pg_gpu history", [] { return sizeof(History); }, attach});
}

void remember_failure(std::uint64_t fingerprint) {
  change_fallbacks(fingerprint, [](Fallbacks& fallbacks) {
    ++fallbacks.count;
    fallbacks.last = GetCurrentTimestamp();
  });
}

void remember_loss(std::uint64_t fingerprint, std::uint32_t earlier_crashes) {
  change_losses(fingerprint, [&](Losses& losses) {
    if (losses.count++ == 0) losses.earlier_crashes = earlier_crashes;
    losses.last = GetCurrentTimestamp();
  });
}

void remember_success(std::uint64_t fingerprint) {
  const auto [fallbacks, losses] = recall_history(fingerprint);
  const auto forget = [](auto& entry) { entry = {}; };
  if (fallbacks.count != 0) change_fallbacks(fingerprint, forget);
  if (losses.count != 0) change_losses(fingerprint, forget);
}

bool is_barred(std::uint64_t fingerprint) {
  const Losses losses = recall_history(fingerprint).losses;
  const std::uint32_t crashes = std::min(losses.count, engine_crashes() - losses.earlier_crashes);
  return (crashes >= barring_crashes || losses.count >= barring_losses) &&
         !TimestampDifferenceExceeds(losses.last, GetCurrentTimestamp(), barred_for_ms);
}

const char* reason_to_avoid(std::uint64_t fingerprint) {
  if (is_barred(fingerprint)) return crashes_the_engine;
  const Fallbacks fallbacks = recall_history(fingerprint).fallbacks;
  const bool keeps_failing =
      fallbacks.count > tolerated_failures &&
      !TimestampDifferenceExceeds(fallbacks.last, GetCurrentTimestamp(), retry_after_ms);
  return keeps_failing ? "the fragment keeps falling back, and so stays native for five minutes; "
                         "gpu.statements has the cause in fallback_reasons"
                       : nullptr;
}

}  // namespace pg_gpu::postgres
