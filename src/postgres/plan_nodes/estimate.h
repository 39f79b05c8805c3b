#pragma once

#include <cstdint>

#include "cost/model.h"

namespace pg_gpu::postgres {

// A hash of a native plan, its tables and the logarithm of its cost. Constants are left out.
using StatementKey = std::uint64_t;

// What a native plan takes at least, whatever its constants select.
struct NativeFloor {
  double rows = 0;  // That it is sure to read.
  double milliseconds = 0;
  bool stops_early = false;  // It may leave a scan before its end.
};

// What the planner expects of a statement. Each fragment carries it, to decide again at execution.
struct Estimate {
  StatementKey key = 0;
  StatementKey shape_key = 0;
  double native_ms = 0;         // By the model.
  cost::Work device_work = {};  // Of all its fragments.
  double native_parts_ms = 0;   // Of the rest of the device plan.
  NativeFloor all_rows = {};
  NativeFloor first_row = {};
  bool is_volatile = false;
  bool is_mixed = false;
  bool hides_rows = false;  // As in Findings.
  int native_jit_flags = 0;

  std::uint64_t fingerprint = 0;  // Of this fragment and its tables, whatever the constants.
};

}  // namespace pg_gpu::postgres
