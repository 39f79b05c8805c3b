#pragma once

// Nobody waits for a background load: like autovacuum, it is cancelled when it is in someone's way.
// A timer looks out for that, since one call of a function can take minutes.

#include <cstdint>

#include "postgres/common/postgres.h"

namespace pg_gpu::postgres {

enum class Cancelled : std::uint8_t {
  no,
  in_the_way,  // Of DDL, of replay, of VACUUM, or of whoever has set `is_told_to_leave`.
  too_slow,    // It has passed its time on a core, or one page needs a snapshot for too long.
};

// Each call starts afresh.
void start_watchdog(Oid table, const volatile bool& is_told_to_leave);
// Leaves no cancel of its own pending, and says whether it has sent one.
Cancelled stop_watchdog();

void watch_snapshot(bool is_held);
// Whether the snapshot should go at the next opportunity, before the watchdog has to cancel.
bool is_snapshot_in_the_way();

// The process's time on a core.
double processor_ms();
void watch_processor(double limit_ms);

}  // namespace pg_gpu::postgres
