#pragma once

#include "cost/model.h"
#include "postgres/common/nodes.h"

namespace pg_gpu::postgres {

// Adds what computing one node of an expression takes, `times` times, without its arguments.
void add_native_call(cost::Work& work, Node* node, double times);

// Adds what aggregating `rows` takes, beyond computing the call once for each of `groups`.
void add_native_aggregate(cost::Work& work, Aggref& call, double rows, double groups);

// Adds what one comparison of two keys of that type takes, `times` times.
void add_native_comparisons(cost::Work& work, Oid type, Oid collation, double times);

}  // namespace pg_gpu::postgres
