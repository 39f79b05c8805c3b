#pragma once

// Time that a statement spends waiting for a lock, a sleep or its client says nothing of its plan.
// PostgreSQL keeps no account of it, so the supervisor samples all backends' wait events.

#include <algorithm>
#include <chrono>

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void reserve_waits();

// For the supervisor. Returns how soon it should be called again, unless its latch is set.
std::chrono::milliseconds sample_waits();

// Times a statement of this backend, from its construction on.
class BusyTimer {
 public:
  BusyTimer();
  struct Time {
    double all_ms;
    double waited_ms;
    bool was_sampled;

    double busy_ms() const { return std::max(all_ms - waited_ms, 0.0); }
    bool is_reliable() const { return was_sampled && waited_ms <= all_ms / 2; }
    void operator+=(const Time& later) {
      *this = {all_ms + later.all_ms, waited_ms + later.waited_ms,
               was_sampled && later.was_sampled};
    }
  };
  Time elapsed() const;

 private:
  double started_seconds_;
  double waited_before_ms_;
};

}  // namespace pg_gpu::postgres
