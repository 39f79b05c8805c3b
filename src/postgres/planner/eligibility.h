#pragma once

// What the path hooks ask before they price something for the device. Each answer comes from a
// trial of the translator itself. These raise PostgreSQL's errors, and throw nothing.

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace pg_gpu::postgres {

// By its kind alone; reads no catalog.
bool is_user_table(const RangeTblEntry& entry);
bool can_scan(const RangeTblEntry& entry);

// Whether a device can compute each of the expressions, which may hold aggregate calls.
bool can_compute(PlannerInfo* root, List* expressions);

// Whether each can wait for the Exit, where the backend computes it from the device's columns.
bool can_defer(PlannerInfo* root, List* expressions);

// The clauses are SortGroupClauses of the query's target list.
bool can_group(PlannerInfo* root, List* clauses, List* results);
bool can_sort(PlannerInfo* root, List* clauses);

bool can_limit(const Query& query);

}  // namespace pg_gpu::postgres
