#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cost/experience.h"
#include "postgres/costs/records.h"

namespace pg_gpu::postgres {

// Summed over a node's runs, for EXPLAIN ANALYZE and the cost models.
struct RunTotals {
  std::string device;
  cost::Place place = cost::Place::device;  // Of the last run or try.
  bool is_trial = false;                    // Likewise.
  NativeCause native_cause = NativeCause::other;
  std::uint64_t runs = 0;
  std::uint64_t interpreted = 0;  // Pipelines.
  std::uint64_t compiled = 0;
  std::uint64_t backend_values = 0;
  std::uint64_t pieces = 0;
  std::uint64_t temporary_bytes = 0;
  double preparing_ms = 0;  // For loading, compiling and interpreting, which a warm run is spared.
  double device_ms = 0;     // Of the runs that a device finished.
  double lost_ms = 0;       // On tries that ended in the native plan.
  double refused_ms = 0;    // What a callback would have taken, for which the last try was cut off.
  double hedge_ms = 0;      // On a native plan that was given up for the device.
  bool is_cut_off = false;  // The last try met its deadline.
  bool is_atypical = false;  // Both plans ran to their end.
  std::vector<std::uint64_t> operator_rows;
  std::vector<std::uint64_t> heap_pages;  // Of each input.
};

}  // namespace pg_gpu::postgres
