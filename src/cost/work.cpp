#include "cost/work.h"

#include <algorithm>
#include <cmath>

#include "column/builder.h"

namespace pg_gpu::cost {
namespace {

// About how many entries of a hash table fit the caches of a processor of either kind.
constexpr double cached_entries = 250'000;

double misses(double visits, double entries) {
  return entries <= cached_entries ? 0 : visits * (1 - cached_entries / entries);
}

Work moved(Step step, double rows, double columns) {
  return {step, {{Feature::calls, 1}, {Feature::rows, rows}, {Feature::values, rows * columns}}};
}

}  // namespace

Work scan(double rows, double columns, double operations) {
  Work work = moved(Step::scan, rows, columns);
  work.amounts[Feature::operations] = rows * operations;
  return work;
}

Work keyed_join(double built_rows, double probing_rows, double output_rows, double operations) {
  return {Step::join,
          {{Feature::calls, 1},
           {Feature::rows, probing_rows},
           {Feature::operations, output_rows * operations},
           {Feature::stored_rows, built_rows},
           {Feature::cache_misses, misses(built_rows + probing_rows, built_rows)},
           {Feature::output_rows, output_rows}}};
}

// Sorting and searching take as many steps for each row. A third of the pairs that are found then
// fail another condition, at a guess.
Work sorted_join(double built_rows, double probing_rows, double output_rows, double operations) {
  const double steps = 2 * (built_rows + probing_rows) * std::log2(std::max(built_rows, 2.0));
  return keyed_join(built_rows, steps, 1.5 * output_rows, operations);
}

Work keyless_join(double built_rows, double probing_rows, double output_rows, double operations) {
  const double pairs = built_rows * probing_rows;
  return {Step::join,
          {{Feature::calls, 1},
           {Feature::rows, pairs},
           {Feature::operations, pairs * operations},
           {Feature::stored_rows, built_rows},
           {Feature::output_rows, output_rows}}};
}

Work aggregate(double rows, double groups, double columns, double operations) {
  Work work = moved(Step::aggregate, rows, columns);
  work.amounts[Feature::operations] = rows * operations;
  work.amounts[Feature::stored_rows] = groups;
  work.amounts[Feature::cache_misses] = misses(rows, groups);
  return work;
}

Work sort(double rows, double kept_rows, double keys) {
  Work work = moved(Step::sort, rows, keys);
  work.amounts[Feature::comparisons] = rows * std::log2(std::max(std::min(kept_rows, rows), 2.0));
  return work;
}

// A column with too many texts for a dictionary goes through the host, row by row.
Work rank(double rows, double texts) {
  const bool is_coded = texts <= static_cast<double>(column::max_coded_texts);
  return {Step::rank,
          {{Feature::rows, is_coded ? 0 : rows},
           {Feature::comparisons, texts * std::log2(std::max(texts, 1.0))}}};
}

Work compute(double values) {
  return {Step::compute, {{Feature::calls, 1}, {Feature::rows, values}}};
}

Work feed(double rows, double columns) { return moved(Step::feed, rows, columns); }

Work hand_back(double rows, double columns) { return moved(Step::hand_back, rows, columns); }

Work heap_read(double pages, double rows, double columns) {
  Work work = moved(Step::heap_read, rows, columns);
  work.amounts[Feature::pages] = pages;
  return work;
}

Work compile(double pipelines) { return {Step::compile, {{Feature::calls, pipelines}}}; }

}  // namespace pg_gpu::cost
