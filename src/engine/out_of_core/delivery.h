#pragma once

#include <cstdint>

#include "engine/exec/context.h"
#include "engine/storage/spill_space.h"

namespace pg_gpu::engine::out_of_core {

// Sends the backend a result as it comes, in runs that the backend merges.
class Delivery {
 public:
  // The backend holds a block of each offered run, in `result_bytes` together.
  Delivery(const Backend& backend, const SpillSpace& space, std::uint64_t result_bytes)
      : backend_(backend), space_(space), result_bytes_(result_bytes), bytes_left_(result_bytes) {}

  // Sends a whole run, which has about `share` of all rows; unless the backend has no more room.
  bool offer_run(const column::Batch& rows, double share);

  // Sends more of the last run, which follows all that are offered.
  void add(const column::Batch& rows);

 private:
  const Backend& backend_;
  const SpillSpace& space_;
  std::uint64_t result_bytes_;
  std::uint64_t bytes_left_;
  bool has_added_ = false;
};

}  // namespace pg_gpu::engine::out_of_core
