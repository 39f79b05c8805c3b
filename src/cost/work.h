#pragma once

// The terms of each step, from the planner's estimates. `operations` are per row.

#include "cost/model.h"

namespace pg_gpu::cost {

// As PostgreSQL's estimates of rows assume.
inline constexpr int steps_of_a_recursion = 10;

Work scan(double rows, double columns, double operations);

// `operations` apply to the pairs that match.
Work keyed_join(double built_rows, double probing_rows, double output_rows, double operations);
Work sorted_join(double built_rows, double probing_rows, double output_rows, double operations);
// `operations` apply to every pair.
Work keyless_join(double built_rows, double probing_rows, double output_rows, double operations);

// `columns` counts both keys and aggregate calls.
Work aggregate(double rows, double groups, double columns, double operations);

// `kept_rows` is less than `rows` under a LIMIT.
Work sort(double rows, double kept_rows, double keys);

// Of the distinct texts among `rows`.
Work rank(double rows, double texts);
// Likewise, under a collation that has weights, if only the `wanted` first rows matter.
Work rank_by_weights(double rows, double texts, double wanted);

// How many rows a search for the `wanted` nearest vectors leaves; that is 0 or less if unknown.
double nearest_candidates(double rows, double wanted);
Work nearest_vectors(double rows, double dimensions, double candidates);

// The backend evaluates an expression for this many values.
Work compute(double values);

Work feed(double rows, double columns);
Work hand_back(double rows, double columns);
Work heap_read(double pages, double rows, double columns);
Work compile(double pipelines);

}  // namespace pg_gpu::cost
