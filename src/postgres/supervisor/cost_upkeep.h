#pragma once

#include <chrono>

#include "postgres/costs/models.h"
#include "postgres/policy/calibration.h"

namespace pg_gpu::postgres {

// What the supervisor does for the models while an engine runs.
class CostUpkeep {
 public:
  // Throws PostgresError.
  void tend() {
    fit_models();
    if (Clock::now() < next_round_) return;
    next_round_ = Clock::now() + interval;
    if (!std::exchange(has_calibrated_, true)) calibrate_if_new();
    save_models_if_changed();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds interval{15};

  Clock::time_point next_round_ = Clock::now() + interval;
  bool has_calibrated_ = false;
};

}  // namespace pg_gpu::postgres
