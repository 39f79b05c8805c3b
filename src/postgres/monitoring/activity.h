#pragma once

#include <cstdint>

#include "protocol/messages.h"

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void reserve_activity();

// Shows this backend in gpu.activity while it lives. It starts out as sending its inputs.
class Activity {
 public:
  Activity();
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();
};

// Of the innermost Activity, if there is one.
void report_phase(protocol::Phase phase);

// In all sessions together.
int running_fragments();

}  // namespace pg_gpu::postgres
