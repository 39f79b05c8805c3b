#include "cost/work.h"

#include <algorithm>
#include <cmath>

#include "column/builder.h"

namespace pg_gpu::cost {
namespace {

using enum Term;

// About how many entries of a hash table fit the caches of a processor of either kind.
constexpr double cached_entries = 250'000;

double misses(double visits, double entries) {
  return entries <= cached_entries ? 0 : visits * (1 - cached_entries / entries);
}

}  // namespace

Work scan(double rows, double columns, double operations) {
  return {{scan_calls, 1},
          {scan_rows, rows},
          {scan_values, rows * columns},
          {scan_operations, rows * operations}};
}

Work keyed_join(double built_rows, double probing_rows, double output_rows, double operations) {
  return {{join_calls, 1},
          {join_probes, probing_rows},
          {join_operations, output_rows * operations},
          {join_built_rows, built_rows},
          {join_cache_misses, misses(built_rows + probing_rows, built_rows)},
          {join_output_rows, output_rows}};
}

// Sorting and searching take as many steps for each row. A third of the pairs that are found then
// fail another condition, at a guess.
Work sorted_join(double built_rows, double probing_rows, double output_rows, double operations) {
  const double steps = 2 * (built_rows + probing_rows) * std::log2(std::max(built_rows, 2.0));
  return keyed_join(built_rows, steps, 1.5 * output_rows, operations);
}

Work keyless_join(double built_rows, double probing_rows, double output_rows, double operations) {
  const double pairs = built_rows * probing_rows;
  return {{join_calls, 1},
          {join_probes, pairs},
          {join_operations, pairs * operations},
          {join_built_rows, built_rows},
          {join_output_rows, output_rows}};
}

Work aggregate(double rows, double groups, double columns, double operations) {
  return {{aggregate_calls, 1},
          {aggregate_rows, rows},
          {aggregate_values, rows * columns},
          {aggregate_operations, rows * operations},
          {aggregate_groups, groups},
          {aggregate_cache_misses, misses(rows, groups)}};
}

Work sort(double rows, double kept_rows, double keys) {
  return {{sort_calls, 1},
          {sort_values, rows * keys},
          {sort_comparisons, rows * std::log2(std::max(std::min(kept_rows, rows), 2.0))}};
}

// A column with too many texts for a dictionary goes through the host, row by row.
Work rank(double rows, double texts) {
  const Work sorting{{rank_comparisons, texts * std::log2(std::max(texts, 1.0))}};
  if (texts <= static_cast<double>(column::max_coded_texts)) return sorting;
  // The device finds the distinct texts, and then each row's.
  return sorting + Work{{rank_rows, texts}, {aggregate_text_keys, rows}, {join_text_keys, rows}};
}

Work rank_by_weights(double rows, double texts, double wanted) {
  constexpr double kept_by_a_pivot = 32;  // For each text that is wanted.
  constexpr double comparisons_for_one_in_the_backend = 10;
  constexpr double words_of_weights = 8;
  const bool is_coded = texts <= static_cast<double>(column::max_coded_texts);
  const double share = is_coded ? 1 : std::min(kept_by_a_pivot * wanted / rows, 1.0);
  if (!is_coded && share == 1)
    return sort(rows, rows, words_of_weights) + Work{{scan_text_operations, 2 * rows}};
  Work work = rank(rows * share, std::min(texts, rows * share));
  work[rank_comparisons] /= comparisons_for_one_in_the_backend;
  if (share < 1) work[scan_text_operations] += 2 * rows;
  return work;
}

double nearest_candidates(double rows, double wanted) {
  constexpr double usually_wanted = 100;
  return std::min(rows, 2 * (wanted > 0 ? wanted : usually_wanted));
}

Work nearest_vectors(double rows, double dimensions, double candidates) {
  // Writing out a row, and its bounds.
  constexpr double elements_beside_a_row = 64;
  return sort(rows, candidates, 1) +
         Work{{scan_calls, 1}, {scan_vector_elements, rows * (dimensions + elements_beside_a_row)}};
}

Work compute(double values) { return {{compute_calls, 1}, {compute_values, values}}; }

Work feed(double rows, double columns) {
  return {{feed_calls, 1}, {feed_rows, rows}, {feed_values, rows * columns}};
}

Work hand_back(double rows, double columns) {
  return {{hand_back_calls, 1}, {hand_back_rows, rows}, {hand_back_values, rows * columns}};
}

Work heap_read(double pages, double rows, double columns) {
  return {{heap_pages, pages}, {heap_rows, rows}, {heap_values, rows * columns}};
}

Work compile(double pipelines) { return {{kernels, pipelines}}; }

}  // namespace pg_gpu::cost
