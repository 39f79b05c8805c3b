#pragma once

#include <cstddef>

#include "postgres/cache/directory/segment_plan.h"

extern "C" {
#include "utils/relcache.h"
}

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void reserve_load_progress();

// A row of gpu.loads, for as long as it lasts; but none if there is no segment to load.
class LoadProgress {
 public:
  LoadProgress(Oid table, Loading reason, std::size_t segments);
  LoadProgress(const LoadProgress&) = delete;
  LoadProgress& operator=(const LoadProgress&) = delete;
  ~LoadProgress();

  void advance();

  struct Row;

 private:
  Row* row_ = nullptr;
};

}  // namespace pg_gpu::postgres
