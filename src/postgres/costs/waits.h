#pragma once

// Time that a statement spends waiting for a lock, a sleep or its client says nothing of its plan.
// PostgreSQL keeps no account of it, so the supervisor samples all backends' wait events.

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
    double busy_ms;
    bool is_reliable;  // Not if it was mostly waiting, or nobody has sampled it.
  };
  Time elapsed() const;

 private:
  double started_seconds_;
  double waited_before_ms_;
};

}  // namespace pg_gpu::postgres
