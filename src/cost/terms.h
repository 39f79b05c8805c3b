#pragma once

// All that takes time, as the terms of linear models: how much there is of each is estimated, and
// what one of it costs is learned.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace pg_gpu::cost {

// What is timed as a whole. Operators are fused, so all those of a run are fitted together.
enum class Subject : std::uint8_t { device_run, heap_read, compile, native_run };
inline constexpr std::size_t subject_count = static_cast<std::size_t>(Subject::native_run) + 1;

// In the order of `terms`.
enum class Term : std::uint8_t {
  scan_calls,
  scan_rows,
  scan_values,
  scan_operations,
  scan_text_operations,
  join_calls,
  join_probes,
  join_operations,
  join_built_rows,
  join_cache_misses,
  join_output_rows,
  aggregate_calls,
  aggregate_rows,
  aggregate_values,
  aggregate_operations,
  aggregate_groups,
  aggregate_cache_misses,
  aggregate_distinct_rows,
  sort_calls,
  sort_values,
  sort_comparisons,
  window_values,
  rank_rows,
  rank_comparisons,
  compute_calls,
  compute_values,
  feed_calls,
  feed_rows,
  feed_values,
  hand_back_calls,
  hand_back_rows,
  hand_back_values,
  returned_values,  // To the client, which takes as long after a native plan.
  uploaded_bytes,
  spilled_bytes,

  heap_pages,
  heap_rows,
  heap_values,

  kernels,

  native_scan_units,
  native_parallel_scan_units,
  native_index_units,
  native_hash_join_units,
  native_loop_units,
  native_sort_units,
  native_aggregate_units,
  native_window_units,
  native_gather_units,
  native_other_units,
  native_numeric_operations,
  native_text_operations,
  native_collated_comparisons,
  native_workers,
  native_compiled_nodes,
  native_returned_values,
};
inline constexpr std::size_t term_count =
    static_cast<std::size_t>(Term::native_returned_values) + 1;

struct TermDefinition {
  Subject subject;
  std::string_view model;
  std::string_view feature;
  // The shipped weights, in nanoseconds. The host's are for one thread.
  double on_host;
  double on_gpu;
  bool is_shared_out = false;  // Among the host device's threads.
};

extern const std::array<TermDefinition, term_count> terms;

}  // namespace pg_gpu::cost
