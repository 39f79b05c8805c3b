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
inline constexpr std::array subjects{Subject::device_run, Subject::heap_read, Subject::compile,
                                     Subject::native_run};
inline constexpr std::size_t subject_count = subjects.size();

// In the order of `terms`.
enum class Term : std::uint8_t {
  scan_calls,
  scan_tables,  // The backend's part in a scan of a cached table.
  scan_rows,
  scan_values,
  scan_operations,
  scan_text_operations,
  scan_appended_rows,
  scan_vector_elements,
  join_calls,
  join_probes,
  join_operations,
  join_built_rows,
  join_cache_misses,
  join_output_rows,
  join_text_keys,
  aggregate_calls,
  aggregate_rows,
  aggregate_values,
  aggregate_operations,
  aggregate_groups,
  aggregate_cache_misses,
  aggregate_distinct_rows,
  aggregate_text_keys,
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
  heap_vector_elements,

  kernels,

  native_scanned_pages,
  native_scanned_rows,
  native_parallel_rows,
  native_deformed_values,
  native_index_searches,
  native_index_rows,
  native_fetched_rows,
  native_bitmap_pages,
  native_passed_rows,
  native_stored_rows,
  native_probes,
  native_hashed_rows,
  native_joined_rows,
  native_cache_misses,
  native_grouped_values,
  native_grouped_texts,
  native_groups,
  native_transitions,
  native_numeric_transitions,
  native_sorted_rows,
  native_key_comparisons,
  native_later_keys,
  native_window_values,
  native_spilled_rows,
  native_gathered_rows,
  native_operations,
  native_numeric_comparisons,
  native_numeric_operations,
  native_text_comparisons,
  native_collated_comparisons,
  native_text_operations,
  native_json_operations,
  native_function_calls,
  native_vector_elements,
  native_detoasted_vectors,
  native_workers,
  native_nodes,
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
