#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>

#include "protocol/messages.h"

namespace pg_gpu::postgres {

// Has a background worker reload the changed segments of tables that are in use, one table at a
// time, and for no larger a share of the time than pg_gpu.upkeep_share allows.
class Upkeep {
 public:
  // Called several times a second.
  void tend();

 private:
  using Clock = std::chrono::steady_clock;

  struct Watched {
    std::uint64_t changes = 0;
    std::uint64_t changes_handled = 0;
    std::uint64_t use = 0;
    bool has_unsettled_pages = false;
    std::optional<std::uint32_t> unconfirmed_load;  // Its ticket. The loader may skip it, or fail.
    Clock::time_point stale_since;
    Clock::time_point changed_at;
    Clock::time_point used_at;
    Clock::time_point handled_at;
  };

  void watch(Clock::time_point now);
  std::optional<protocol::TableKey> most_overdue(Clock::time_point now) const;

  std::map<protocol::TableKey, Watched> tables_;
  Clock::time_point last_round_ = Clock::now();
  std::chrono::duration<double> allowance_ = std::chrono::hours(1);
};

}  // namespace pg_gpu::postgres
