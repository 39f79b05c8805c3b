#pragma once

#include <array>
#include <cstdint>

#include "postgres/common/postgres.h"

extern "C" {
#include "executor/tuptable.h"
}

namespace pg_gpu::postgres {

// Stands for a fragment's rows, in any order. All zeros is that of none.
struct Digest {
  void add(TupleTableSlot* row, const List* targets);

  // Floats cannot be hashed, since their rounding may differ.
  struct FloatSum {
    double weighted;
    double tolerance;
  };

  std::uint64_t rows;
  std::uint64_t exact;  // The sum of the rows' hashes, without their floats.
  // A float's column and its row's hash pick its sum and its weight, so that errors do not cancel.
  std::array<FloatSum, 64> floats;
};

// Whether this run is to be one of those that pg_gpu.verify_sample_rate asks for.
bool draw_for_verifying();
// Counts it, and logs a difference.
void compare_digests(const Digest& device, const Digest& native);

}  // namespace pg_gpu::postgres
